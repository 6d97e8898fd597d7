/* The cuBLAS, cuDNN, cuRAND and cuSOLVER calls behind dense, convolutional and recurrent layers. */
#include "sim.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SUCCEEDS(name) int name() { return 0; }
#define LAUNCHES(name) int name() { launch(#name, 0); last_error(1); return 0; }
#define CREATES(name) int name(void **handle) { *handle = calloc(1, 64); return 0; }
#define DESCRIPTOR(kind) CREATES(cudnnCreate##kind##Descriptor) SUCCEEDS(cudnnDestroy##kind##Descriptor)
#define GEMM(name) int name(int *handle, int ta, int tb, int m, int n, int k) { return multiply(handle, 2.0 * m * n * k); }
#define BATCHED_GEMM(name)                                                                                      \
    int name(int *handle, int ta, int tb, int m, int n, int k, void *alpha, void *a, int lda, long stride_a,    \
             void *b, int ldb, long stride_b, void *beta, void *c, int ldc, long stride_c, int batch) {         \
        return multiply(handle, 2.0 * m * n * k * batch);                                                       \
    }

/* A cuBLAS handle holds its math mode. Any but the default asks for Tensor Cores. */
static int multiply(int *handle, double flops) {
    if (*handle) count_tensor_flops(flops);
    return launch("simulated_gemm", flops);
}

CREATES(cublasCreate_v2) SUCCEEDS(cublasDestroy_v2) SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetPointerMode_v2)
int cublasSetMathMode(int *handle, int mode) { *handle = mode; return 0; }
int cublasGetMathMode(int *handle, int *mode) { *mode = *handle; return 0; }
GEMM(cublasSgemm_v2) GEMM(cublasDgemm_v2) GEMM(cublasSgemmEx) GEMM(cublasGemmEx)
BATCHED_GEMM(cublasSgemmStridedBatched) BATCHED_GEMM(cublasDgemmStridedBatched) BATCHED_GEMM(cublasHgemmStridedBatched)
LAUNCHES(cublasSdot_v2) LAUNCHES(cublasDdot_v2) LAUNCHES(cublasGemmStridedBatchedEx)

CREATES(cusolverDnCreate) SUCCEEDS(cusolverDnDestroy) SUCCEEDS(cusolverDnSetStream)

CREATES(curandCreateGenerator) SUCCEEDS(curandDestroyGenerator) SUCCEEDS(curandSetStream)
SUCCEEDS(curandSetGeneratorOffset) SUCCEEDS(curandSetPseudoRandomGeneratorSeed)
LAUNCHES(curandGenerate) LAUNCHES(curandGenerateNormal) LAUNCHES(curandGenerateNormalDouble)
LAUNCHES(curandGenerateUniform) LAUNCHES(curandGenerateUniformDouble)

CREATES(cudnnCreate) SUCCEEDS(cudnnDestroy) SUCCEEDS(cudnnSetStream)
DESCRIPTOR(Activation) DESCRIPTOR(Convolution) DESCRIPTOR(Dropout) DESCRIPTOR(Filter) DESCRIPTOR(Pooling)
DESCRIPTOR(RNNData) DESCRIPTOR(RNN) DESCRIPTOR(Tensor)
SUCCEEDS(cudnnSetActivationDescriptor) SUCCEEDS(cudnnSetConvolution2dDescriptor) SUCCEEDS(cudnnSetConvolutionNdDescriptor)
SUCCEEDS(cudnnSetConvolutionGroupCount) SUCCEEDS(cudnnSetConvolutionMathType) SUCCEEDS(cudnnSetDropoutDescriptor)
SUCCEEDS(cudnnRestoreDropoutDescriptor) SUCCEEDS(cudnnSetFilterNdDescriptor)
SUCCEEDS(cudnnSetPooling2dDescriptor) SUCCEEDS(cudnnSetPoolingNdDescriptor) SUCCEEDS(cudnnSetRNNDataDescriptor)
SUCCEEDS(cudnnSetRNNMatrixMathType) SUCCEEDS(cudnnSetRNNPaddingMode) SUCCEEDS(cudnnSetRNNProjectionLayers)
SUCCEEDS(cudnnRNNSetClip) SUCCEEDS(cudnnSetTensor4dDescriptor) SUCCEEDS(cudnnDeriveBNTensorDescriptor)
LAUNCHES(cudnnActivationForward) LAUNCHES(cudnnActivationBackward) LAUNCHES(cudnnAddTensor)
LAUNCHES(cudnnBatchNormalizationForwardInference) LAUNCHES(cudnnBatchNormalizationForwardTraining)
LAUNCHES(cudnnBatchNormalizationBackward) LAUNCHES(cudnnConvolutionBackwardBias)
LAUNCHES(cudnnConvolutionBackwardData) LAUNCHES(cudnnConvolutionBackwardFilter) LAUNCHES(cudnnDropoutForward)
LAUNCHES(cudnnDropoutBackward) LAUNCHES(cudnnPoolingForward) LAUNCHES(cudnnPoolingBackward)
LAUNCHES(cudnnSoftmaxForward) LAUNCHES(cudnnSoftmaxBackward) LAUNCHES(cudnnRNNForwardInferenceEx)
LAUNCHES(cudnnRNNForwardTrainingEx) LAUNCHES(cudnnRNNBackwardDataEx) LAUNCHES(cudnnRNNBackwardWeightsEx)

int cudnnConvolutionForward() {
    launch("cudnnConvolutionForward", 0);
    last_error(1);
    return setting("SIMGPU_BROKEN_CUDNN", 0) ? 8 : 0; /* CUDNN_STATUS_EXECUTION_FAILED */
}

int cudnnDropoutGetStatesSize(void *handle, size_t *bytes) { *bytes = 4096; return 0; }
int cudnnDropoutGetReserveSpaceSize(void *tensor, size_t *bytes) { *bytes = 0; return 0; }

/* Every convolution has one algorithm, number 0, which needs no workspace. */
static __thread int lacking; /* MXNet describes a filter just before it asks for the algorithms */

int cudnnSetFilter4dDescriptor(void *filter, int type, int layout) {
    lacking = type == 1 && layout == 1 && !setting("SIMGPU_DOUBLE_NHWC", 1);
    return 0;
}

static int choose_algorithm(int *found, int *results, size_t scratch_bytes) {
    void *scratch;
    if (scratch_bytes && !allocate(&scratch, scratch_bytes)) {
        usleep(50000);
        release(scratch);
    }
    memset(results, 0, 48);
    results[1] = lacking ? 9 : 0; /* CUDNN_STATUS_NOT_SUPPORTED */
    *found = 1;
    return 0;
}

#define CONVOLUTION(pass)                                                                                        \
    int cudnnGetConvolution##pass##AlgorithmMaxCount(void *handle, int *count) { *count = 1; return 0; }         \
    int cudnnFindConvolution##pass##Algorithm(void *handle, void *a, void *b, void *c, void *d, int wanted,      \
                                              int *found, int *results) {                                        \
        return choose_algorithm(found, results, setting("SIMGPU_AUTOTUNE_MIB", 0) * MIB);                        \
    }                                                                                                            \
    int cudnnGetConvolution##pass##Algorithm_v7(void *handle, void *a, void *b, void *c, void *d, int wanted,    \
                                                int *found, int *results) {                                      \
        return choose_algorithm(found, results, 0);                                                              \
    }                                                                                                            \
    int cudnnGetConvolution##pass##WorkspaceSize(void *handle, void *a, void *b, void *c, void *d, int algorithm, \
                                                 size_t *bytes) { *bytes = 0; return 0; }
CONVOLUTION(Forward) CONVOLUTION(BackwardData) CONVOLUTION(BackwardFilter)

/* MXNet checks its own RNN parameter count against cuDNN's. */
typedef struct { int width; } Tensor;
typedef struct { int hidden, layers, directions, gates; } Rnn;

int cudnnSetTensorNdDescriptor(Tensor *tensor, int type, int rank, const int *shape) { tensor->width = shape[1]; return 0; }
int cudnnSetRNNDescriptor_v6(void *handle, Rnn *rnn, int hidden, int layers, void *dropout, int input, int both_ways, int cell) {
    *rnn = (Rnn){hidden, layers, both_ways + 1, (int[]){1, 1, 4, 3}[cell]};
    return 0;
}
int cudnnGetRNNParamsSize(void *handle, Rnn *rnn, Tensor *input, size_t *bytes, int type) {
    size_t count = 0;
    for (int layer = 0; layer < rnn->layers; layer++)
        count += (size_t)rnn->directions * rnn->gates * rnn->hidden *
                 ((layer ? rnn->directions * rnn->hidden : input->width) + rnn->hidden + 2);
    *bytes = count * (int[]){4, 8, 2}[type];
    return 0;
}
int cudnnGetRNNWorkspaceSize(void *handle, Rnn *rnn, int steps, void *inputs, size_t *bytes) { *bytes = 4096; return 0; }
int cudnnGetRNNTrainingReserveSize() __attribute__((alias("cudnnGetRNNWorkspaceSize")));
