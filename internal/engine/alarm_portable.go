//go:build !linux || tutti_portable

package engine

import "time"

// An alarm wakes the helper.
type alarm struct{ timer *time.Timer }

func newAlarm() (*alarm, error) { return &alarm{time.NewTimer(time.Hour)}, nil }

func (a *alarm) set(d time.Duration) { a.timer.Reset(d) }
func (a *alarm) wait()               { <-a.timer.C }
func (a *alarm) close()              { a.timer.Stop() }
