package stream

import "github.com/tutti-go/tutti/transport"

// An Errand is a transfer that a transport carries out by its own means, beside the pipe.
type Errand interface {
	// Over reports whether the errand has ended, and how. Once it has said so it is not asked again.
	// The pipe's Arm must see to it that the lane is polled when the answer changes.
	Over() (bool, error)
}

// Await holds back all that the lane is given from now on until an errand is over, and is done then.
// done may be nil.
func (l *Lane) Await(e Errand, done transport.Completion) (inPlace bool, err error) {
	if err := l.usable(); err != nil {
		return false, err
	}
	o := l.newOp(opErrand)
	o.errand, o.done = e, done
	return l.start(o)
}

func (l *Lane) checkErrand(o *op) {
	if over, err := o.errand.Over(); over {
		l.finish(err)
	} else {
		l.out.blocked = true
	}
}
