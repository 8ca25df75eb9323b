package nccl_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/reduce"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// parameters are those that the binding passes to each function.
var parameters = map[string]string{
	"ncclGetVersion":           "int*",
	"ncclGetErrorString":       "ncclResult_t",
	"ncclGetLastError":         "ncclComm_t",
	"ncclGetUniqueId":          "ncclUniqueId*",
	"ncclCommInitRankScalable": "ncclComm_t*, int, int, int, ncclUniqueId*, ncclConfig_t*",
	"ncclCommSplit":            "ncclComm_t, int, int, ncclComm_t*, ncclConfig_t*",
	"ncclCommGetAsyncError":    "ncclComm_t, ncclResult_t*",
	"ncclCommAbort":            "ncclComm_t",
	"ncclCommDestroy":          "ncclComm_t",
	"ncclGroupStart":           "",
	"ncclGroupEnd":             "",
	"ncclAllReduce":            "const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t",
	"ncclReduce":               "const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t, cudaStream_t",
	"ncclReduceScatter":        "const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t",
	"ncclBroadcast":            "const void*, void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t",
	"ncclAllGather":            "const void*, void*, size_t, ncclDataType_t, ncclComm_t, cudaStream_t",
	"ncclSend":                 "const void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t",
	"ncclRecv":                 "void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t",
}

// claims returns what the binding takes for true, in C++.
func claims() []string {
	all := []string{
		fmt.Sprint("sizeof(ncclUniqueId) == ", len(libnccl.ID{})), "sizeof(ncclResult_t) == 4",
		fmt.Sprint("ncclSuccess == ", libnccl.Success), fmt.Sprint("ncclInProgress == ", libnccl.InProgress),
		fmt.Sprint("ncclSystemError == ", libnccl.SystemError), fmt.Sprint("ncclRemoteError == ", libnccl.RemoteError),
	}
	for t, name := range map[elem.Type]string{
		elem.Int8: "Int8", elem.Uint8: "Uint8", elem.Int32: "Int32", elem.Uint32: "Uint32",
		elem.Int64: "Int64", elem.Int: "Int64", elem.Uint64: "Uint64", elem.Uint: "Uint64", elem.Uintptr: "Uint64",
		elem.Float16: "Float16", elem.Float32: "Float32", elem.Float64: "Float64", elem.BFloat16: "Bfloat16",
	} {
		theirs, _ := libnccl.TypeOf(t)
		all = append(all, fmt.Sprintf("nccl%s == %d", name, theirs))
	}
	for op := reduce.Sum; op <= reduce.Avg; op++ {
		theirs, _ := libnccl.OpOf(op)
		all = append(all, fmt.Sprintf("nccl%v == %d", op, theirs))
	}
	config := reflect.ValueOf(*libnccl.NewConfig())
	for i, name := range []string{"size", "magic", "version", "blocking", "cgaClusterSize", "minCTAs", "maxCTAs", "netName", "splitShare"} {
		field := config.Type().Field(i)
		all = append(all, fmt.Sprintf("offsetof(ncclConfig_t, %s) == %d && sizeof(config.%[1]s) == %[3]d", name, field.Offset, field.Type.Size()))
		if name == "magic" || field.Type.Kind() == reflect.Int32 {
			all = append(all, fmt.Sprintf("config.%s == %d", name, config.Field(i).Interface()))
		}
	}
	for _, name := range libnccl.Functions {
		result := "ncclResult_t"
		if name == "ncclGetErrorString" || name == "ncclGetLastError" {
			result = "const char*"
		}
		all = append(all, fmt.Sprintf("__is_same(decltype(%s), %s(%s))", name, result, parameters[name]))
	}
	return all
}

// The header is the one in the directory that TEST_NCCL_INCLUDE names. CUDA's, which it includes, are stood in for.
func TestTheBindingMatchesTheHeader(t *testing.T) {
	include := os.Getenv("TEST_NCCL_INCLUDE")
	if include == "" {
		t.Skip("this test needs TEST_NCCL_INCLUDE, the directory of an nccl.h")
	}
	standIns := t.TempDir()
	for _, name := range []string{"cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h"} {
		require.NoError(t, os.WriteFile(filepath.Join(standIns, name), nil, 0o600))
	}
	source := "#include <stddef.h>\n#define CUDART_VERSION 12000\n#define __CUDA_BF16_TYPES_EXIST__\n" +
		"typedef struct CUstream_st *cudaStream_t;\ntypedef struct CUevent_st *cudaEvent_t;\n" +
		"#include <nccl.h>\nconstexpr ncclConfig_t config = NCCL_CONFIG_INITIALIZER;\n"
	for _, claim := range claims() {
		source += "static_assert(" + claim + ");\n"
	}
	compiler := exec.Command("g++", "-std=c++17", "-fsyntax-only", "-I", standIns, "-I", include, "-x", "c++", "-")
	compiler.Stdin = strings.NewReader(source)
	output, err := compiler.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
