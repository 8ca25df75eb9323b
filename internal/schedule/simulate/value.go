package simulate

import "fmt"

// An Expr is a reduction of some ranks' inputs. It is kept as two 64-bit hashes, so it has one size
// for any number of ranks, and different ones are equal only by a chance of about 2⁻⁶⁴.
type Expr struct {
	terms uint64 // depends on how often each rank is in it
	tree  uint64 // and this on their order and grouping too
}

// Term returns the input of a rank.
func Term(rank int) Expr { return Expr{mix(uint64(rank)), mix(^uint64(rank))} }

// Then returns e·next.
func (e Expr) Then(next Expr) Expr { return Expr{e.terms + next.terms, mix(mix(e.tree) + next.tree)} }

// Unordered returns what e has in common with the same terms in any other order.
func (e Expr) Unordered() Expr { return Expr{terms: e.terms} }

// mix is the output function of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// A Run is the values of Len elements: one expression of the inputs numbered Index, Index+1 and so on.
// Where nothing is folded, numbering all ranks' inputs in one series keeps the runs few.
type Run struct {
	Expr       Expr
	Index, Len int
}

// Append appends a run, as part of the last one if it continues that. Lists built by it are equal if
// their elements are.
func Append(runs []Run, r Run) []Run {
	if r.Len == 0 {
		return runs
	}
	if n := len(runs); n > 0 {
		if last := &runs[n-1]; last.Expr == r.Expr && last.Index+last.Len == r.Index {
			last.Len += r.Len
			return runs
		}
	}
	return append(runs, r)
}

// fold appends a·b, which have equally many elements. It uses up both lists.
func fold(dst, a, b []Run) ([]Run, error) {
	for len(a) > 0 {
		if a[0].Index != b[0].Index {
			return nil, fmt.Errorf("folds element %d with element %d", a[0].Index, b[0].Index)
		}
		n := min(a[0].Len, b[0].Len)
		dst = Append(dst, Run{a[0].Expr.Then(b[0].Expr), a[0].Index, n})
		a, b = drop(a, n), drop(b, n)
	}
	return dst, nil
}

// drop removes n elements of the first run.
func drop(runs []Run, n int) []Run {
	if runs[0].Len == n {
		return runs[1:]
	}
	runs[0].Index += n
	runs[0].Len -= n
	return runs
}
