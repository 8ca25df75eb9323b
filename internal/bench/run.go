package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/tutti-go/tutti/comm"
)

// Run measures what cfg asks for. Every rank of c calls it, and rank 0 prints the results with p.
// If any result was wrong, rank 0 returns an error after printing them all.
func Run(ctx context.Context, c *comm.Comm, cfg *Config, p Printer) (err error) {
	_, largest := cfg.shape(slices.Max(cfg.sizes), c.Size())
	var bufs [2][]byte
	for i := range bufs {
		buf, free, allocErr := cfg.datatype.allocate(max(1, largest/cfg.datatype.size()), cfg.flags.Memory == "make")
		if allocErr != nil {
			return allocErr
		}
		defer func() { err = errors.Join(err, free()) }()
		bufs[i] = buf
	}
	runtime.GC() // The collection that these buffers set off must not run during the first size.

	r := cfg.newReport(c.Size())
	for _, size := range cfg.sizes {
		latest, err := measureSize(ctx, c, cfg, bufs[0], bufs[1], size)
		if err != nil {
			return err
		}
		r.add(latest)
		if c.Rank() == 0 {
			if err := p.progress(r); err != nil {
				return err
			}
		}
	}
	if c.Rank() != 0 {
		return nil
	}
	if err := p.finish(r); err != nil {
		return err
	}
	if r.Wrong > 0 {
		return fmt.Errorf("%s gave %d wrong elements", cfg.operation, r.Wrong)
	}
	return nil
}

// measureSize times every form of the operation on the first bytes of dst and src.
func measureSize(ctx context.Context, c *comm.Comm, cfg *Config, dst, src []byte, size int) (r result, err error) {
	r.Count, r.Size = cfg.shape(size, c.Size())
	r.Iterations = cfg.iterations(r.Size)
	s := setup{Config: cfg, rank: c.Rank(), ranks: c.Size(), dst: dst[:r.Size], src: src[:r.Size]}
	if r.OutOfPlace, err = measure(ctx, c, s); err != nil {
		return r, err
	}
	if s.inPlace = cfg.operation.has(twoForms) && cfg.flags.InPlace; s.inPlace {
		r.InPlace, err = measure(ctx, c, s)
	}
	return r, err
}

// shape rounds size down to whole elements, but not to none, and returns the call's count and the
// bytes in its larger buffer.
func (cfg *Config) shape(size, ranks int) (count, bytes int) {
	if cfg.operation.has(empty) {
		return 0, 0
	}
	unit := cfg.datatype.size()
	if cfg.operation.has(blocked) {
		unit *= ranks
	}
	count = max(1, size/unit)
	return count, count * unit
}
