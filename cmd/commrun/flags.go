package main

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tutti-go/tutti/internal/launch"
)

// jobFlags returns the flags that fill in job.
func jobFlags(job *launch.Job) []cli.Flag {
	return []cli.Flag{
		&cli.GenericFlag{
			Name: "n", Aliases: []string{"np"}, Value: (*rankCount)(&job.Ranks),
			Usage: "run `N` ranks", DefaultText: "one for each usable core",
		},
		&cli.GenericFlag{
			Name: "x", Value: (*variables)(&job.Env),
			Usage: "give the ranks the variable `NAME[=VALUE]`; may be repeated",
		},
		&cli.StringFlag{
			Name: "wdir", Destination: &job.Dir,
			Usage: "run the ranks in `DIR`",
		},
		&cli.BoolFlag{
			Name: "tag-output", Destination: &job.TagOutput, DisableDefaultText: true,
			Usage: "start each line of output with its rank",
		},
		&cli.StringFlag{
			Name: "output-dir", Destination: &job.OutputDir,
			Usage: "also keep one log for each rank in `DIR`",
		},
		&cli.GenericFlag{
			Name: "timeout", Value: (*timeLimit)(&job.Timeout), DefaultText: "none",
			Usage: "end the job with status 124 after `TIME`, in seconds or as in 1h30m",
		},
		&cli.BoolFlag{
			Name: "oversubscribe", DisableDefaultText: true,
			Usage: "accepted for mpirun's sake; more ranks than cores just works",
		},
		&cli.BoolFlag{
			Name: "allow-run-as-root", DisableDefaultText: true,
			Usage: "accepted for mpirun's sake; root needs no permission",
		},
	}
}

// A rankCount is a positive number.
type rankCount int

func (n *rankCount) String() string { return strconv.Itoa(int(*n)) }

func (n *rankCount) Set(s string) error {
	v, err := strconv.Atoi(s)
	if err != nil || v < 1 {
		return errors.New("want a number of ranks, 1 or more")
	}
	*n = rankCount(v)
	return nil
}

// variables collects NAME=VALUE entries. A cli.StringSlice would split them at commas and trim them.
type variables []string

func (v *variables) String() string { return strings.Join(*v, " ") }

func (v *variables) Set(s string) error {
	name, value, ok := strings.Cut(s, "=")
	if name == "" {
		return errors.New("want NAME or NAME=VALUE")
	}
	if !ok {
		value, ok = os.LookupEnv(name)
	}
	if ok {
		*v = append(*v, name+"="+value)
	}
	return nil
}

// A timeLimit is a Go duration, or a number of seconds as mpirun takes it.
type timeLimit time.Duration

func (t *timeLimit) String() string { return time.Duration(*t).String() }

func (t *timeLimit) Set(s string) error {
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += "s"
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return errors.New("want seconds, or a duration such as 1h30m")
	}
	*t = timeLimit(d)
	return nil
}
