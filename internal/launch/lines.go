package launch

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// maxLine bounds the memory that one stream holds back. A longer line is passed on in pieces.
	maxLine = 16 << 20
	// promptDelay is how long the start of a line waits for its end before a terminal shows it.
	promptDelay = 200 * time.Millisecond
)

// A lineBuffer passes a stream on in pieces that end where a line does, or at a carriage return,
// with which a program redraws its progress.
type lineBuffer struct {
	emit    func(piece []byte)
	prompts bool // also pass on a line that has stayed unfinished for promptDelay

	mu    sync.Mutex
	held  []byte
	timer *time.Timer // runs while something is held, if prompts is set
}

// Write never fails.
func (b *lineBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	end := bytes.LastIndexAny(p, "\r\n") + 1
	switch {
	case end > 0 && len(b.held) == 0:
		b.emit(p[:end])
	case end > 0:
		b.held = append(b.held, p[:end]...)
		b.flush()
	}
	b.held = append(b.held, p[end:]...)
	if len(b.held) >= maxLine {
		b.flush()
	}
	if b.prompts && len(b.held) > 0 && b.timer == nil {
		b.showLater()
	}
	return len(p), nil
}

// Close passes on the last line, if it is unfinished.
func (b *lineBuffer) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
	return nil
}

func (b *lineBuffer) showLater() {
	var timer *time.Timer
	timer = time.AfterFunc(promptDelay, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.timer == timer { // otherwise its line ended while it waited for the lock
			b.flush()
		}
	})
	b.timer = timer
}

func (b *lineBuffer) flush() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
	if len(b.held) > 0 {
		b.emit(b.held)
		b.held = b.held[:0]
	}
}

// A page is a file or terminal that several streams write to. It keeps them from sharing a line.
type page struct {
	mu   sync.Mutex
	open *pen // whose line is unfinished, or nil
	buf  []byte
}

// A pen writes one stream to a page.
type pen struct {
	page *page
	w    io.Writer
	tag  string // starts each line

	// These are guarded by page.mu.
	midLine bool // the tag of the current line has been written
	cut     bool // the page has ended its line for it
}

// write writes a non-empty piece with one call to the underlying writer.
func (p *pen) write(piece []byte) error {
	pg := p.page
	pg.mu.Lock()
	defer pg.mu.Unlock()
	if p.cut {
		p.cut, p.midLine = false, false
		if piece = bytes.TrimPrefix(piece, []byte("\n")); len(piece) == 0 {
			return nil
		}
	}
	buf := pg.buf[:0]
	if pg.open != nil && pg.open != p {
		pg.open.cut = true
		buf = append(buf, '\n')
	}
	buf = p.appendTagged(buf, piece, pg.open == p)
	pg.buf, pg.open = buf, p
	if piece[len(piece)-1] == '\n' {
		pg.open = nil
	}
	_, err := p.w.Write(buf)
	return err
}

// appendTagged appends piece to buf, with the tag wherever text starts at the left margin. The flag
// says that piece continues an unfinished line.
func (p *pen) appendTagged(buf, piece []byte, continued bool) []byte {
	if p.tag == "" {
		return append(buf, piece...)
	}
	for len(piece) > 0 {
		end := bytes.IndexAny(piece, "\r\n") + 1
		if end == 0 {
			end = len(piece)
		}
		// A tag between "\r" and "\n" would be drawn over the line.
		if !p.midLine && (!continued || piece[0] != '\n') {
			buf = append(buf, p.tag...)
		}
		buf = append(buf, piece[:end]...)
		last := piece[end-1]
		p.midLine, continued = last != '\r' && last != '\n', last != '\n'
		piece = piece[end:]
	}
	return buf
}

// endLine finishes an unfinished line. It gives way to a write in progress, which may never return.
func (pg *page) endLine() {
	if !pg.mu.TryLock() {
		return
	}
	defer pg.mu.Unlock()
	if p := pg.open; p != nil {
		pg.open, p.cut = nil, true
		_, _ = io.WriteString(p.w, "\n")
	}
}
