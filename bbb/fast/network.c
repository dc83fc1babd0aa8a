/* Backpropagation by hand through linear layers, ReLUs and dropout. Activations are kept as [feature][example]. */
#include <float.h>

#include "copy.h"
#include "noise.h"

#define EVERY(j, size) _Pragma("omp simd") for (int64_t j = 0; j < (size); j++)

static void transpose(int64_t rows, int64_t columns, const float *restrict from, float *restrict to) {
    copy(columns, rows, (Matrix){from, 1, columns}, to, rows, 0);
}

static void drop(Network *network, float share, int64_t size, float *values) {
    uint32_t threshold = (uint32_t)(share * 0x1p32), mask = network->masks++, bits[BLOCK];
    float scale = 1 / (1 - share);
    for (int64_t start = 0; start < size; start += BLOCK) {
        random_bits(network->seed, start / BLOCK, mask, bits);
        for (int i = 0, n = smaller(BLOCK, size - start); i < n; i++) values[start + i] *= bits[i] < threshold ? 0 : scale;
    }
}

/* z = weight input + bias, and no less than floor. */
static void affine(const Layer *layer, int64_t sample, int64_t batch, float *z, float floor, int32_t threads) {
    int64_t inputs = layer->inputs, outputs = layer->outputs;
    Matrix weight = {layer->weight + sample * outputs * inputs, inputs, 1};
    bbb_matmul(outputs, batch, inputs, weight, (Matrix){layer->input, batch, 1}, z, threads);
    for (int64_t i = 0; i < outputs; i++) {
        float bias = layer->bias ? layer->bias[sample * outputs + i] : 0;
        for (int64_t j = i * batch; j < (i + 1) * batch; j++) z[j] = at_least(z[j] + bias, floor);
    }
}

/* From the layer's delta: the gradients by its weight and bias, and by its input unless that is NULL. */
static void gradients(const Layer *layer, int64_t sample, int64_t batch, float *by_input, int32_t threads) {
    int64_t inputs = layer->inputs, outputs = layer->outputs, offset = sample * outputs * inputs;
    Matrix delta = {layer->delta, batch, 1};
    bbb_matmul(outputs, inputs, batch, delta, (Matrix){layer->input, 1, batch}, layer->weight_grad + offset, threads);
    for (int64_t i = 0; layer->bias && i < outputs; i++) {
        const float *row = delta.data + i * batch; /* read through layer, the loop would compile to gathers */
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < batch; j++) sum += row[j];
        layer->bias_grad[sample * outputs + i] = sum;
    }
    if (by_input) bbb_matmul(inputs, batch, outputs, (Matrix){layer->weight + offset, 1, inputs}, delta, by_input, threads);
}

/* x and output are [example][feature], as torch has them. */
void bbb_forward(Network *network, int64_t sample, int64_t batch, const float *x, float *output) {
    Layer *first = network->layers, *last = first + network->count - 1;
    transpose(batch, first->inputs, x, first->input);
    for (Layer *layer = first; layer <= last; layer++) {
        if (layer->dropout) drop(network, layer->dropout, layer->inputs * batch, layer->input);
        affine(layer, sample, batch, layer < last ? layer[1].input : layer->delta, layer < last ? 0 : -INFINITY, network->threads);
    }
    transpose(last->outputs, batch, last->delta, output);
}

/* Follows a forward pass of the same sample. */
void bbb_backward(Network *network, int64_t sample, int64_t batch, const float *output_grad) {
    Layer *first = network->layers, *last = first + network->count - 1;
    transpose(batch, last->outputs, output_grad, last->delta);
    for (Layer *layer = last; layer > first; layer--) {
        float *below = layer[-1].delta, scale = 1 / (1 - layer->dropout);
        gradients(layer, sample, batch, below, network->threads);
        /* An input is positive just where both the ReLU and the dropout let it through. */
        for (int64_t j = 0; j < layer->inputs * batch; j++) below[j] *= layer->input[j] > 0 ? scale : 0;
    }
    gradients(first, sample, batch, NULL, network->threads);
}

/* Local sampling, as local.py derives it. The variances are a second network, whose inputs are the squares of the
   means'. Each layer's noise follows the last one's, as [example][feature]. */
void bbb_forward_local(Network *means, Network *variances, int64_t batch, const float *x, const float *noise, float *output) {
    Layer *first = means->layers, *last = first + means->count - 1, *variance = variances->layers;
    transpose(batch, first->inputs, x, first->input);
    for (Layer *mean = first; mean <= last; noise += mean->outputs * batch, mean++, variance++) {
        const float *a = mean->input, *eps = mean->delta;
        float *squares = variance->input, *z = mean < last ? mean[1].input : output, *s2 = variance->delta;
        float floor = mean < last ? 0 : -INFINITY;
        EVERY(j, mean->inputs * batch) squares[j] = a[j] * a[j];
        affine(mean, 0, batch, z, -INFINITY, means->threads);
        affine(variance, 0, batch, s2, -INFINITY, means->threads);
        transpose(batch, mean->outputs, noise, mean->delta);
        EVERY(j, mean->outputs * batch) {
            float s = sqrtf(at_least(s2[j], FLT_MIN));
            z[j] = at_least(z[j] + s * eps[j], floor);
            s2[j] = s2[j] < FLT_MIN ? 0 : eps[j] / (2 * s); /* dz/d(s^2), for the backward pass */
        }
    }
    memcpy(last->delta, output, last->outputs * batch * sizeof(float));
    transpose(last->outputs, batch, last->delta, output);
}

void bbb_backward_local(Network *means, Network *variances, int64_t batch, const float *output_grad) {
    Layer *first = means->layers, *mean = first + means->count - 1, *variance = variances->layers + means->count - 1;
    transpose(batch, mean->outputs, output_grad, mean->delta);
    for (;; mean--, variance--) {
        float *below = mean > first ? mean[-1].delta : NULL, *by_squares = below ? variance->input : NULL;
        float *gamma = variance->delta;
        const float *a = mean->input, *delta = mean->delta;
        EVERY(j, mean->outputs * batch) gamma[j] *= delta[j];
        gradients(mean, 0, batch, below, means->threads);
        gradients(variance, 0, batch, by_squares, means->threads); /* the squares have served by then */
        if (!below) return;
        EVERY(j, mean->inputs * batch) below[j] = (below[j] + 2 * a[j] * by_squares[j]) * (a[j] > 0);
    }
}
