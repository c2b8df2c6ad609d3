#include "analysis/output/error_signature.hpp"

#include <algorithm>

namespace jobfit {
namespace {

using enum ProgramError;
using enum SignatureRole;

// docs/signatures.md lists these.
constexpr auto kSignatures = std::to_array<ErrorSignature>({
    // Messages that would otherwise match a signature below.
    {"not_an_error", none, ignored,
     "out of memory: Kill\n"
     "srun: error*: Out Of Memory\n"
     "cannot allocate memory in static TLS\n"
     "/tmp/*failed to map segment"},
    {"thread_limit", none, thread_limit,
     "unable to create native thread\n"
     "unable to create new native thread\n"
     "# Cannot create*thread*Out of system resources\n"
     "pthread_create failed\n"
     "can't start new thread\n"
     "Thread creation failed\n"
     "failed to create new OS thread\n"
     "failed to spawn thread\n"
     "fork*Resource temporarily unavailable\n"
     "OMP: Error #34",
     "A thread or a process could not be started.",
     "Use fewer threads, or raise `ulimit -u`. Under `ulimit -v`, the stack of each thread counts "
     "too."},
    {"mapping_limit", none, thread_limit, "OutOfMemoryError: Map failed",
     "Java could not map a file.",
     "Raise `ulimit -v`, or ask your administrator to raise vm.max_map_count."},

    // Shared memory.
    {"torch_shared_memory", shared_memory, specific,
     "DataLoader worker*killed by signal: Bus error\n"
     "Unexpected bus error encountered in worker\n"
     "unable to write to file </torch_\n"
     "unable to allocate shared memory(shm)",
     "PyTorch's data loader passes batches through /dev/shm, and filled it.",
     "Lower the loader's num_workers or prefetch_factor."},
    {"nccl_shared_memory", shared_memory, specific,
     "NCCL WARN*failed to extend /dev/shm\n"
     "NCCL WARN*posix_fallocate failed\n"
     "Error while creating shared memory segment /dev/shm",
     "NCCL could not create its buffers in /dev/shm.",
     "NCCL_SHM_DISABLE=1 avoids them, at some cost in speed."},
    {"shared_memory", shared_memory, specific,
     "'/dev/shm*No space left on device\n"
     "/dev/shm*No space left on device\n"
     "No space left on device*/dev/shm\n"
     "Not enough space*/dev/shm\n"
     "exceeds /dev/shm size\n"
     "shared memory segment*No space left on device\n"
     "shm_open*No space left on device",
     "A file or a segment did not fit in /dev/shm."},

    // GPU memory, and the host allocators of the same frameworks.
    {"torch_host", refused_allocation, specific,
     "DefaultCPUAllocator*you tried to allocate {size}\n"
     "DefaultCPUAllocator: can't allocate memory\n"
     "DefaultCPUAllocator: not enough memory",
     "PyTorch was refused memory on the host, not on a GPU."},
    {"cupy_gpu", gpu_memory, specific,
     "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating {size}\n"
     "cupy.cuda.memory.OutOfMemoryError",
     "CuPy could not allocate an array on the GPU."},
    {"xla_host", refused_allocation, specific,
     "OOM when allocating tensor*device:CPU\n"
     "Out of memory allocating {size}",
     "TensorFlow or JAX was refused memory on the host, not on a GPU."},
    {"torch_gpu", gpu_memory, specific,
     "CUDA out of memory. Tried to allocate {size}\n"
     "HIP out of memory. Tried to allocate {size}\n"
     "XPU out of memory. Tried to allocate {size}\n"
     "CUDA out of memory\n"
     "OutOfMemoryError: Allocation on device",
     "PyTorch could not allocate a tensor on the GPU.",
     "If much is \"reserved but unallocated\", set "
     "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    {"tensorflow_gpu", gpu_memory, specific,
     "OOM when allocating tensor\n"
     "ResourceExhaustedError*failed to allocate memory\n"
     "Dst tensor is not initialized",
     "TensorFlow could not allocate a tensor on the GPU.",
     "If processes share the GPU, set TF_FORCE_GPU_ALLOW_GROWTH=true."},
    {"jax_gpu", gpu_memory, specific,
     "Out of memory while trying to allocate {size}\n"
     "RESOURCE_EXHAUSTED: Failed to allocate request for {size}\n"
     "RESOURCE_EXHAUSTED: Out of memory",
     "XLA, which runs JAX and TensorFlow programs, could not allocate a buffer on the GPU.",
     "JAX uses only 75% of a GPU unless XLA_PYTHON_CLIENT_MEM_FRACTION is higher."},
    {"vllm_gpu", gpu_memory, specific,
     "No available memory for the cache blocks\n"
     "KV cache*larger than the available KV cache memory\n"
     "tokens that can be stored in KV cache",
     "vLLM has too little GPU memory for its cache.",
     "Raise gpu_memory_utilization, or lower max_model_len."},
    {"gpu", gpu_memory, specific,
     "NCCL WARN Cuda failure*out of memory\n"
     "NCCL WARN Failed to CUDA calloc\n"
     "Cuda failure*out of memory\n"
     "^Failed to CUDA calloc\n"
     "CUDA error: out of memory\n"
     "CUDA_ERROR_OUT_OF_MEMORY\n"
     "cudaErrorMemoryAllocation\n"
     "hipErrorOutOfMemory\n"
     "CUBLAS_STATUS_ALLOC_FAILED\n"
     "CUDNN_STATUS_ALLOC_FAILED\n"
     "CUSOLVER_STATUS_ALLOC_FAILED\n"
     "CUFFT_ALLOC_FAILED\n"
     "CL_MEM_OBJECT_ALLOCATION_FAILURE\n"
     "ERROR_OUT_OF_DEVICE_MEMORY\n"
     "bad_alloc: out_of_memory\n"
     "^Out of GPU memory\n"
     "call to cuMemAlloc returned error 2\n"
     "Kokkos*Cuda memory space failed to allocate\n"
     "Out of memory on device",
     "An allocation on the GPU failed."},

    // Programs' own limits.
    {"spark_heap",
     program_limit,
     specific,
     "OutOfMemoryError: Java heap space\n"
     "OutOfMemoryError: GC overhead limit\n"
     "SparkOutOfMemoryError",
     "The heap of Spark's driver or of an executor was full.",
     "Raise spark.driver.memory or spark.executor.memory. In local mode only the first applies.",
     "Running Spark version\n"
     "Setting default log level to\n"
     "Py4JJavaError\n"
     "SparkException\n"
     "SparkOutOfMemoryError\n"
     "Exception in task*in stage",
     {"spark.driver.memory=", "m"}},
    {"spark_overhead", program_limit, specific, "Container killed by YARN for exceeding",
     "A Spark executor used more than its heap and its overhead.",
     "Raise spark.executor.memoryOverhead."},
    {"spark_result", program_limit, specific, "is bigger than spark.driver.maxResultSize",
     "Spark collected more results than its driver accepts.",
     "Raise spark.driver.maxResultSize, or collect less."},
    {"java_heap",
     program_limit,
     specific,
     "OutOfMemoryError: Java heap space\n"
     "OutOfMemoryError: GC overhead limit\n"
     "OutOfMemoryError (Java): Java heap space\n"
     "OutOfMemoryError (Java): GC overhead limit",
     "Java's heap was full. -Xmx sets its size, and the default is a quarter of the memory that "
     "Java sees.",
     "Raise -Xmx on the java command line, or in the wrapper script that sets it.",
     "",
     {"-Xmx", "m"}},
    {"java_metaspace", program_limit, specific,
     "OutOfMemoryError: Metaspace\n"
     "OutOfMemoryError: Compressed class space\n"
     "OutOfMemoryError: PermGen space",
     "Java's space for classes was full.",
     "Raise -XX:MaxMetaspaceSize or -XX:CompressedClassSpaceSize."},
    {"java_direct", program_limit, specific,
     "OutOfMemoryError: Direct buffer memory\n"
     "OutOfMemoryError: Cannot reserve*direct buffer memory\n"
     "OutOfDirectMemoryError",
     "Java's direct buffers reached their limit.",
     "Raise -XX:MaxDirectMemorySize, which defaults to the value of -Xmx."},
    {"java_array", program_limit, specific,
     "Requested array size exceeds VM limit\n"
     "OutOfMemoryError: Required array",
     "A Java array cannot have more than 2^31 elements.",
     "No setting raises that limit: split the input."},
    {"node_heap",
     program_limit,
     fatal,
     "JavaScript heap out of memory\n"
     "# Fatal JavaScript out of memory\n"
     "ERR_WORKER_OUT_OF_MEMORY",
     "The heap of Node.js was full. Under `ulimit -v`, that limit may be the cause.",
     "Raise --max-old-space-size, on the node command line or in NODE_OPTIONS.",
     "",
     {"--max-old-space-size="}},
    {"r_vector_limit",
     program_limit,
     specific,
     "vector memory limit of {limit} reached\n"
     "vector memory exhausted (limit reached",
     "R reached its limit on vectors.",
     "Raise R_MAX_VSIZE or mem.maxVSize().",
     "",
     {"R_MAX_VSIZE=", "M"}},
    {"r_future", program_limit, specific, "exceeds the maximum allowed size*future.globals.maxSize",
     "R's future package limits the data that it sends to a worker.",
     "Raise options(future.globals.maxSize)."},
    {"php_limit",
     program_limit,
     fatal,
     "Allowed memory size of {limit} exhausted",
     "PHP reached its own memory limit.",
     "Raise memory_limit.",
     "",
     {"-d memory_limit=", "M"}},
    {"dask_worker",
     program_limit,
     specific,
     "KilledWorker",
     "Dask restarted workers that passed their own limit, until it gave up the task.",
     "Raise the memory_limit of each worker, and use fewer workers or smaller chunks.",
     "exceeded 95% memory budget\n"
     "Worker memory limit: {limit}",
     {.prefix = "memory_limit=", .suffix = "MiB", .is_per_worker = true}},
    {"ray_object_store", program_limit, specific, "ObjectStoreFullError",
     "Ray's object store was full.",
     "Raise object_store_memory in ray.init(). It must fit in /dev/shm."},
    {"duckdb_limit",
     program_limit,
     specific,
     "Out of Memory Error*/{limit} used)",
     "DuckDB reached its own memory limit.",
     "Raise memory_limit, or use fewer threads.",
     "",
     {"SET memory_limit='", "MiB'"}},
    {"gaussian_limit",
     program_limit,
     fatal,
     "Use %mem={size} to provide\n"
     "Out-of-memory error in routine*MxCore={limit:W}\n"
     "Out-of-memory error in routine",
     "Gaussian needs more memory than its input allows.",
     "Raise %mem in the input, or GAUSS_MEMDEF.",
     "",
     {"%mem=", "MB"}},
    {"orca_limit",
     program_limit,
     fatal,
     "Please increase MaxCore to more than:{size}\n"
     "Please increase MaxCore\n"
     "(ORCA_*Not enough memory",
     "ORCA needs more memory for each process than its input allows.",
     "Raise %maxcore in the input.",
     "",
     {.prefix = "%maxcore ", .is_per_worker = true}},
    {"gamess_limit", program_limit, fatal,
     "MEMORY REQUEST EXCEEDS AVAILABLE MEMORY\n"
     "INSUFFICIENT REPLICATED MEMORY\n"
     "INSUFFICIENT DISTRIBUTED MEMORY",
     "GAMESS needs more memory than its input allows.", "Raise MWORDS or MEMDDI in $SYSTEM."},
    {"molpro_limit", program_limit, fatal,
     "insufficient memory available - require\n"
     "A further*Mwords of memory are needed",
     "Molpro needs more memory for each process than its input allows.",
     "Raise the memory directive or -m, which count words of eight bytes."},
    {"qchem_limit", program_limit, specific,
     "Please increase MEM_TOTAL\n"
     "Please increase MEM_STATIC\n"
     "MEM_TOTAL*too small\n"
     "MEM_STATIC*too small",
     "Q-Chem needs more memory than its input allows.", "Raise MEM_TOTAL or MEM_STATIC in $rem."},
    {"nwchem_limit", program_limit, specific,
     "MA_push_get*not enough*space\n"
     "MA_alloc_get*not enough*space\n"
     "MA_allocate_*not enough*space",
     "NWChem filled its stack or its heap.", "Raise the memory directive in the input."},
    {"psi4_limit", program_limit, specific, "DFHelper: Not enough memory",
     "Psi4 needs more memory than its input allows.",
     "Raise the memory directive, or psi4.set_memory()."},
    {"star_sort",
     program_limit,
     fatal,
     "re-run STAR with at least --limitBAMsortRAM {size:B}\n"
     "not enough memory for BAM sorting",
     "STAR needs more memory for sorting than its option allows.",
     "Raise --limitBAMsortRAM.",
     "",
     {"--limitBAMsortRAM ", "", kByte}},
    {"star_index",
     program_limit,
     fatal,
     "limitGenomeGenerateRAM not less than {size:B}\n"
     "limitGenomeGenerateRAM={limit:B}*is too small",
     "STAR needs more memory for the index than its option allows.",
     "Raise --limitGenomeGenerateRAM.",
     "",
     {"--limitGenomeGenerateRAM ", "", kByte}},
    {"spades_limit",
     program_limit,
     fatal,
     "too many k-mers to fit*You need approx. {size}\n"
     "<jemalloc>: Error in malloc(): out of memory\n"
     "mimalloc: error: unable to allocate\n"
     "failed. Reason: Cannot allocate memory\n"
     "terminate called after throwing an instance of 'std::bad_alloc'",
     "SPAdes limits its own memory, to 250 GB by default.",
     "Raise its -m option.",
     "Memory limit set to {limit}",
     {.prefix = "-m ", .unit = kGiB, .is_rlimit = true}},
    {"megahit_limit", program_limit, specific, "bytes is not enough for CX1 sorting",
     "MEGAHIT needs more memory than its option allows.", "Raise its -m option."},
    {"plink_limit",
     program_limit,
     fatal,
     "Out of memory.  The --memory flag may be helpful",
     "PLINK's workspace was full.",
     "Raise --memory.",
     "",
     {"--memory "}},
    {"stata_limit", program_limit, specific, "attempt to use too much memory",
     "Stata reached its own memory limit.", "Raise max_memory."},

    // Refused allocations.
    {"samtools_sort", refused_allocation, fatal, "samtools sort: couldn't allocate memory",
     "samtools sort was refused memory for its buffer.",
     "samtools uses -m for each thread: lower -m or -@ until their product is below the request."},
    {"gaussian_refused", refused_allocation, fatal, "galloc:*could not allocate memory",
     "Gaussian was refused the memory that %mem asks for.",
     "Keep %mem below four fifths of the request."},
    {"java_startup", refused_allocation, fatal,
     "Could not reserve enough space for {size}\n"
     "Could not reserve enough space\n"
     "Could not allocate compressed class space\n"
     "Could not allocate metaspace\n"
     "Failed to reserve memory for metaspace",
     "Java could not reserve its address space at startup.",
     "It reserves the whole -Xmx and about 2 GiB more, which `ulimit -v` must allow."},
    {"java_native", refused_allocation, fatal,
     "# Native memory allocation*failed to map {size}\n"
     "# Native memory allocation*failed to allocate {size}\n"
     "# There is insufficient memory for the Java Runtime",
     "The system refused Java memory, so a larger -Xmx will not help."},
    {"java", refused_allocation, generic,
     "^java.lang.OutOfMemoryError\n"
     "thread*java.lang.OutOfMemoryError",
     "Java could not allocate memory, and does not say which kind.", "Check -Xmx too."},
    {"node_refused", refused_allocation, fatal,
     "# Fatal process out of memory\n"
     "# Fatal process OOM\n"
     "Allocation failed - process out of memory\n"
     "RangeError: Array buffer allocation failed",
     "The system refused Node.js memory, so a larger heap will not help."},
    {"numpy", refused_allocation, specific,
     "MemoryError: Unable to allocate {size}\n"
     "Unable to allocate {size} for an array with shape\n"
     "ArrayMemoryError:",
     "NumPy was refused memory for an array."},
    {"ray_kill", memory_kill, specific,
     "killed due to the node running low on memory\n"
     "killed due to memory pressure\n"
     "RayOutOfMemoryError:\n"
     "ray.exceptions.OutOfMemoryError",
     "Ray killed a worker because the memory that it may use was almost full.",
     "With fewer concurrent tasks, it would need less memory: give each more num_cpus."},
    {"python", refused_allocation, specific,
     "^MemoryError$\n"
     "^MemoryError:\n"
     "^MemoryError()\n"
     "ArrowMemoryError: *of size {size:B}\n"
     "Fatal Python error*MemoryError",
     "Python was refused memory."},
    {"r", refused_allocation, specific,
     "cannot allocate vector of size {size}\n"
     "cannot allocate memory block of size {size}\n"
     "memory exhausted (limit reached\n"
     "Calloc' could not allocate memory\n"
     "Realloc' could not re-allocate memory",
     "R was refused memory, in addition to what it already held."},
    {"cpp_abort", refused_allocation, fatal,
     "terminate called after throwing an instance of 'std::bad_alloc'\n"
     "terminate called after throwing an instance of 'St9bad_alloc'\n"
     "uncaught exception of type std::bad_alloc",
     "A C++ program was refused memory, and aborted."},
    {"cpp", refused_allocation, generic, "std::bad_alloc", "A C++ program was refused memory."},
    {"fortran", refused_allocation, fatal,
     "Error allocating {size}: Cannot allocate memory\n"
     "Error reallocating to {size}\n"
     "Allocation would exceed memory limit\n"
     "insufficient virtual memory\n"
     "ALLOCATE: {size} requested; not enough memory",
     "A Fortran program was refused memory for an array."},
    {"rust", refused_allocation, fatal, "^memory allocation of {size} failed",
     "A Rust program was refused memory, and aborted."},
    {"go", refused_allocation, fatal,
     "runtime: out of memory: cannot allocate {size:B}-byte block\n"
     "fatal error: runtime: out of memory\n"
     "^fatal error: out of memory$\n"
     "fatal error: runtime: cannot allocate memory\n"
     "fatal error: failed to reserve page summary memory",
     "Go's runtime was refused memory.",
     "The variable GOMEMLIMIT makes Go collect garbage sooner."},
    {"julia", refused_allocation, specific, "^OutOfMemoryError()", "Julia was refused memory.",
     "Its option --heap-size-hint makes Julia collect garbage sooner."},
    {"perl", refused_allocation, fatal,
     "^Out of memory!$\n"
     "^Out of memory in perl:\n"
     "^Out of memory during*request for {size}\n"
     "^Out of memory during array extend",
     "Perl was refused memory."},
    {"ruby", refused_allocation, specific,
     "failed to allocate memory (NoMemoryError)\n"
     "[FATAL] failed to allocate memory",
     "Ruby was refused memory."},
    {"matlab", refused_allocation, specific,
     "({size}) array exceeds maximum array size preference\n"
     "Out of memory. Type\n"
     "MATLAB:nomem\n"
     "out of memory or dimension too large",
     "MATLAB or Octave could not get the memory for an array."},
    {"blas", refused_allocation, fatal, "Memory allocation still failed after",
     "OpenBLAS was refused the buffer of a thread.",
     "A lower OPENBLAS_NUM_THREADS needs less address space."},
    {"library_mapping", refused_allocation, generic,
     "failed to map segment from shared object\n"
     "cannot map zero-fill pages",
     "A library could not be mapped. A limit on address space causes that, but so does a file "
     "system that is mounted noexec."},
    {"allocation", refused_allocation, generic,
     "cannot allocate {size}\n"
     "could not allocate {size}\n"
     "couldn't allocate {size}\n"
     "can't allocate {size}\n"
     "unable to allocate {size}\n"
     "failed to allocate {size}\n"
     "error*out of memory*allocate {size}\n"
     "could not allocate*memory\n"
     "couldn't allocate*memory\n"
     "can't allocate*memory\n"
     "unable to allocate*memory\n"
     "failed to allocate*memory\n"
     "cannot allocate*memory\n"
     "^out of memory\n"
     "^ran out of memory\n"
     "error*out of memory\n"
     "fatal*out of memory\n"
     "exception*out of memory\n"
     "failed*out of memory\n"
     "^not enough memory\n"
     "error*not enough memory\n"
     "^insufficient memory\n"
     "error*insufficient memory\n"
     "memory exhausted\n"
     "memory allocation fail\n"
     "memory allocation error\n"
     "error allocating memory\n"
     "malloc failed\n"
     "calloc failed\n"
     "realloc failed\n"
     "malloc() failed\n"
     "alloc of size {size:B} failed",
     "A program was refused memory."},

    // Processes that were killed.
    {"container_kill", memory_kill, specific, "Reason: OOMKilled",
     "The kernel killed a container at its memory limit."},
    {"worker_kill", killed_process, generic,
     "workers are {*SIGKILL(-9)\n"
     "is killed by signal: Killed\n"
     "Signal 9 (SIGKILL) received\n"
     "failed (exitcode: -9)\n"
     "died with <Signals.SIGKILL: 9>\n"
     "exited prematurely: signal 9\n"
     "ExecutorLostFailure*code 137",
     "A worker was killed by SIGKILL, which is how the kernel ends a process for memory.",
     "With fewer workers, it would need less memory."},
    {"rank_kill", killed_process, generic,
     "9 (Killed)\n"
     "^(Killed).$\n"
     "Killed (signal 9)\n"
     "died from signal 9",
     "An MPI rank was killed by SIGKILL, which is how the kernel ends a process for memory.",
     "With fewer ranks on each node, it would need less memory there."},
    {"command_kill", killed_process, ambiguous,
     " Killed    \n"
     "srun: error*: Killed",
     "A command was killed by SIGKILL."},
    {"worker_death", killed_process, ambiguous,
     "BrokenProcessPool: A\n"
     "TerminatedWorkerError: A\n"
     "KilledWorker\n"
     "DataLoader worker*exited unexpectedly\n"
     "WorkerCrashedError\n"
     "did not deliver a result\n"
     "did not deliver results",
     "A worker process died without a message.", "With fewer workers, it would need less memory."},

    // Other errors.
    {"disk_full", none, unrelated,
     "No space left on device\n"
     "Disk quota exceeded",
     "A disk was full, or a quota was reached.",
     "Free some space, or point TMPDIR at a larger file system."},
    {"stack_overflow", none, unrelated,
     "StackOverflowError\n"
     "RecursionError:\n"
     "has overflowed its stack\n"
     "C stack usage*too close to the limit\n"
     "Maximum call stack size exceeded",
     "The stack overflowed, and a memory request does not set its size."},
    {"program_bug", none, unrelated,
     "KeyError:\n"
     "IndexError:\n"
     "ValueError:\n"
     "TypeError:\n"
     "NameError:\n"
     "AttributeError:\n"
     "ImportError:\n"
     "ModuleNotFoundError:\n"
     "SyntaxError:\n"
     "ZeroDivisionError:\n"
     "PermissionError:\n"
     "NullPointerException\n"
     "IndexOutOfBoundsException\n"
     "IllegalArgumentException\n"
     "ClassNotFoundException\n"
     "there is no package called\n"
     "could not find function\n"
     "UndefVarError:\n"
     "command not found",
     "That is not a memory error."},
    {"crash", none, crash,
     "Segmentation fault\n"
     "segmentation violation\n"
     "SIGSEGV(-11)\n"
     "workers are {EXIT(\n"
     "Floating point exception\n"
     "Illegal instruction\n"
     "MPI_ABORT was invoked\n"
     "called MPI_Abort\n"
     "BY SIGNAL: 6 \n"
     "AssertionError"},
    {"failure", none, secondary,
     "No such file or directory\n"
     "Permission denied\n"
     "Exception in thread\n"
     "Execution halted\n"
     "terminate called\n"
     "panicked at\n"
     "Error termination"},
});

}  // namespace

std::span<const ErrorSignature> get_builtin_signatures() { return kSignatures; }

const ErrorSignature* find_builtin_signature(std::string_view name) {
  const auto* const signature = std::ranges::find(kSignatures, name, &ErrorSignature::name);
  return signature == kSignatures.end() ? nullptr : signature;
}

}  // namespace jobfit
