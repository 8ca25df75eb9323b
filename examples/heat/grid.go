package main

// A grid divides a square plate into a tile for each rank, row by row. Tiles are full but for those at
// the lower and right edges, which may even be empty.
//
// Every rank stores its tile as a plane of the same shape: a full tile, inside a halo of one cell.
type grid struct {
	size          int // of the plate
	down, across  int // tiles
	height, width int // of a full tile
}

// newGrid returns the grid that is closest to square.
func newGrid(size, ranks int) grid {
	across := 1
	for n := 2; n*n <= ranks; n++ {
		if ranks%n == 0 {
			across = n
		}
	}
	down := ranks / across
	return grid{size, down, across, (size + down - 1) / down, (size + across - 1) / across}
}

// A tile is a rectangle of the plate.
type tile struct{ top, left, rows, columns int }

func (g grid) tile(rank int) tile {
	top, left := rank/g.across*g.height, rank%g.across*g.width
	if top >= g.size || left >= g.size {
		return tile{}
	}
	return tile{top, left, min(g.height, g.size-top), min(g.width, g.size-left)}
}

// pitch returns the length of a row of a plane.
func (g grid) pitch() int { return g.width + 2 }

// cells returns the length of a plane.
func (g grid) cells() int { return (g.height + 2) * g.pitch() }

// at returns where a plane has the cell in row y and column x of its tile. The halo starts at -1.
func (g grid) at(y, x int) int { return (y+1)*g.pitch() + x + 1 }

// The sides of a tile.
const (
	north = iota
	south
	west
	east
	sides
)

// An edge is a line of cells that a neighbour needs in its halo.
type edge struct {
	peer           int
	side, opposite int // of this tile, and of the neighbour's
	from, to       int // the first cell in this rank's plane, and in the neighbour's
	rows, columns  int
}

// edges returns those of a rank's tile that are not on the rim of the plate.
func (g grid) edges(rank int) (edges []edge) {
	t := g.tile(rank)
	if t.rows == 0 {
		return nil
	}
	if t.top > 0 {
		edges = append(edges, edge{rank - g.across, north, south, g.at(0, 0), g.at(g.height, 0), 1, t.columns})
	}
	if t.top+t.rows < g.size {
		edges = append(edges, edge{rank + g.across, south, north, g.at(t.rows-1, 0), g.at(-1, 0), 1, t.columns})
	}
	if t.left > 0 {
		edges = append(edges, edge{rank - 1, west, east, g.at(0, 0), g.at(0, g.width), t.rows, 1})
	}
	if t.left+t.columns < g.size {
		edges = append(edges, edge{rank + 1, east, west, g.at(0, t.columns-1), g.at(0, -1), t.rows, 1})
	}
	return edges
}
