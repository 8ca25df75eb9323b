package main

import (
	"errors"
	"image"
	"image/color"
	"image/png"
	"os"
)

// writePNG draws temperatures from 0 to 1 as black, through red and yellow, to white.
func writePNG(name string, plate []float64, size int) error {
	picture := image.NewRGBA(image.Rect(0, 0, size, size))
	level := func(v float64) uint8 { return uint8(255 * min(max(v, 0), 1)) }
	for i, v := range plate {
		picture.SetRGBA(i%size, i/size, color.RGBA{level(3 * v), level(3*v - 1), level(3*v - 2), 255})
	}
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(f, picture), f.Close())
}
