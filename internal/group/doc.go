// Package group composes an engine, a matcher, an overlay and an executor into a group of ranks.
// It is what a comm.Comm is inside.
//
// A rank has one node, which holds what all its groups share and lives as long as any of them does.
// A [Group] adds a channel, and makes its collective calls take turns.
package group
