package main

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/csv"
	"fmt"
	"strconv"
)

// classes is the number of labels, in the digits as in Fashion-MNIST.
const classes = 10

// An example is an image, with pixels from 0 to 255, and what it shows.
type example struct {
	pixels []byte
	label  int
}

// A dataset has examples to learn from, and others that are held out to judge the result.
type dataset struct{ train, test []example }

// load reads the IDX files in dir or, if dir is empty, the embedded digits.
func load(dir string) (dataset, error) {
	if dir == "" {
		return loadDigits()
	}
	return loadIDX(dir)
}

// README.md credits the people who made this file.
//
//go:embed digits.csv.gz
var digitsFile []byte

// loadDigits holds out every fifth row. A row is 64 pixels from 0 to 16, then the digit.
func loadDigits() (dataset, error) {
	text, err := gzip.NewReader(bytes.NewReader(digitsFile))
	if err != nil {
		return dataset{}, fmt.Errorf("embedded digits: %w", err)
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return dataset{}, fmt.Errorf("embedded digits: %w", err)
	}
	var data dataset
	for i, fields := range rows {
		var e example
		for j, field := range fields {
			v, err := strconv.Atoi(field)
			if err != nil {
				return dataset{}, fmt.Errorf("embedded digits: %w", err)
			}
			if j < len(fields)-1 {
				e.pixels = append(e.pixels, byte(v*255/16))
			} else {
				e.label = v
			}
		}
		if i%5 == 4 {
			data.test = append(data.test, e)
		} else {
			data.train = append(data.train, e)
		}
	}
	return data, nil
}
