package launch

import "os"

// readBuffered is a plain read. Pipes have no deadlines here, and are read to their end.
func readBuffered(f *os.File, p []byte) (int, error) { return f.Read(p) }
