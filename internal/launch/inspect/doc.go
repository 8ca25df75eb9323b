// Package inspect says what the ranks of a running job are doing, and which of them holds it up.
//
// [Describe] turns the ranks' reports into a table, without I/O. [Serve] and [Jobs] carry that table
// from a job's commrun to "commrun status".
package inspect
