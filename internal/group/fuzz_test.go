package group

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

// withGap returns a roster of ranks 0, 2 and 3.
func withGap(t *testing.T) *roster {
	paper := []byte(`{"Control":"there"}`)
	r := &roster{papers: slices.Repeat([][][]byte{{paper, nil, paper, paper}}, 3)}
	require.NoError(t, r.readCards(card{}))
	return r
}

// FuzzPlan gives a newcomer the sponsor's plan.
func FuzzPlan(f *testing.F) {
	for _, members := range []string{`[2,0,3]`, `[0,2]`, `[1,3]`, `[-1,3]`, `[3,4]`, `[0,3,3]`, `null`, `{`} {
		f.Add([]byte(`{"Context":7,"Members":` + members + `}`))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if p, err := readPlan(encoded, 3, withGap(t)); err == nil {
			assert.Contains(t, [][]int{{3}, {0, 3}, {2, 3}, {0, 2, 3}}, slices.Sorted(slices.Values(p.Members)))
		}
	})
}

// FuzzBulletin gives a rank of the group what the sponsor says of one newcomer.
func FuzzBulletin(f *testing.F) {
	one := [][]byte{[]byte(`{"Control":"new"}`)}
	whole := [][][]byte{one, one, one}
	for _, b := range []bulletin{
		{First: 4, Papers: whole}, {First: 1, Papers: whole}, {First: 2, Papers: whole}, {First: -1, Papers: whole},
		{First: 1 << 30, Papers: whole}, {First: 4, Papers: whole[1:]}, {First: 4, Papers: [][][]byte{one, nil, one}},
		{First: 4, Papers: [][][]byte{one, one, {nil}}}, {First: 4, Papers: [][][]byte{{[]byte("null")}, one, one}},
	} {
		encoded, err := json.Marshal(b)
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var b bulletin
		if json.Unmarshal(encoded, &b) != nil {
			return
		}
		old := withGap(t)
		r, err := old.with(b.First, 1, b.Papers)
		if err != nil || r.readCards(card{}) != nil {
			return
		}
		for i, all := range r.papers {
			require.Len(t, all, len(r.cards))
			assert.NotEmpty(t, all[b.First])
			for _, rank := range []int{0, 2, 3} {
				assert.Equal(t, old.papers[i][rank], all[rank])
			}
		}
	})
}
