package libnccl

import (
	"math"
	"unsafe"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
)

// An ID is an ncclUniqueId: the address at which the ranks of a new communicator meet.
type ID [128]byte

// A Result is an ncclResult_t.
type Result int32

// The results that callers tell apart.
const (
	Success     Result = 0
	SystemError Result = 2
	RemoteError Result = 6
	InProgress  Result = 7
)

// A Type is an ncclDataType_t.
type Type int32

// Byte is the type in which data move that are not reduced.
const Byte Type = 1

var types = map[elem.Type]Type{
	elem.Int8: 0, elem.Uint8: Byte, elem.Int32: 2, elem.Uint32: 3,
	elem.Int64: 4, elem.Int: 4, elem.Uint64: 5, elem.Uint: 5, elem.Uintptr: 5, // NCCL has only 64-bit builds
	elem.Float16: 6, elem.Float32: 7, elem.Float64: 8, elem.BFloat16: 9,
}

// TypeOf returns NCCL's type for one of Tutti's, if it has one.
func TypeOf(t elem.Type) (_ Type, ok bool) {
	theirs, ok := types[t]
	return theirs, ok
}

// An Op is an ncclRedOp_t.
type Op int32

var ops = map[reduce.Op]Op{reduce.Sum: 0, reduce.Prod: 1, reduce.Max: 2, reduce.Min: 3, reduce.Avg: 4}

// OpOf returns NCCL's reduction for one of Tutti's, if it has one.
func OpOf(op reduce.Op) (_ Op, ok bool) {
	theirs, ok := ops[op]
	return theirs, ok
}

// A Config is an ncclConfig_t as version 2.23.4 has it. Later ones add fields at the end, and give
// those their defaults by the size and the version that they find here.
type Config struct {
	Size           uintptr
	Magic, Version uint32

	Blocking, CGAClusterSize, MinCTAs, MaxCTAs int32
	NetName                                    *byte
	SplitShare                                 int32
}

// NewConfig returns what NCCL_CONFIG_INITIALIZER does.
func NewConfig() *Config {
	const version, undefined = 22304, math.MinInt32
	return &Config{
		Size: unsafe.Sizeof(Config{}), Magic: 0xcafebeef, Version: version,
		Blocking: undefined, CGAClusterSize: undefined, MinCTAs: undefined, MaxCTAs: undefined, SplitShare: undefined,
	}
}

// A function is one of the library's, as an index of [Functions].
type function int

const (
	getVersion function = iota
	getErrorString
	getLastError
	getUniqueID
	commInitRank
	commSplit
	commGetAsyncError
	commAbort
	commDestroy
	groupStart
	groupEnd
	allReduce
	reduceTo
	reduceScatter
	broadcast
	allGather
	send
	recv
)

// Functions are the names of those that the package calls.
var Functions = [...]string{
	getVersion:        "ncclGetVersion",
	getErrorString:    "ncclGetErrorString",
	getLastError:      "ncclGetLastError",
	getUniqueID:       "ncclGetUniqueId",
	commInitRank:      "ncclCommInitRankScalable", // the only one that takes its ID by pointer
	commSplit:         "ncclCommSplit",
	commGetAsyncError: "ncclCommGetAsyncError",
	commAbort:         "ncclCommAbort",
	commDestroy:       "ncclCommDestroy",
	groupStart:        "ncclGroupStart",
	groupEnd:          "ncclGroupEnd",
	allReduce:         "ncclAllReduce",
	reduceTo:          "ncclReduce",
	reduceScatter:     "ncclReduceScatter",
	broadcast:         "ncclBroadcast",
	allGather:         "ncclAllGather",
	send:              "ncclSend",
	recv:              "ncclRecv",
}
