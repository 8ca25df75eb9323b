// Package hostfile finds out which hosts a job has, and which of them each rank runs on.
//
// The hosts come from a file ([Parse]), from a flag ([ParseList]) or from a scheduler ([Allocation]).
// All three give each host once, in the order of first mention, with the slots of its repeats added
// up. [Place] then deals the ranks to them.
package hostfile
