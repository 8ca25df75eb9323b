// Package hosts tests jobs whose ranks are on several hosts, which are network namespaces.
package hosts
