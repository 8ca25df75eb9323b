package group

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzCards(f *testing.F) {
	self := card{Settings: []string{"A=1", "B=2"}}
	f.Add([]byte(`{"Settings":["A=1","B=2"],"Host":"h"}`), []byte(`{"Settings":["A=1","B=3"]}`))
	f.Add([]byte{}, []byte(`{"Settings":["A=1"]}`))
	f.Add([]byte(`{`), []byte(`null`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := roster{papers: [][][]byte{{first, second, []byte(`{"Settings":["A=1","B=2"]}`)}}}
		if r.readCards(self) != nil {
			r.suits(self)
			return
		}
		for rank, paper := range r.papers[0] {
			if len(paper) > 0 {
				assert.Equal(t, self.Settings, r.card(rank).Settings)
			}
		}
	})
}
