/* Backpropagation by hand through linear layers, ReLUs and dropout. Activations are kept as [feature][example]. */
#include "copy.h"
#include "noise.h"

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

/* x and output are [example][feature], as torch has them. */
void bbb_forward(Network *network, int64_t sample, int64_t batch, const float *x, float *output) {
    Layer *first = network->layers, *last = first + network->count - 1;
    transpose(batch, first->inputs, x, first->input);
    for (Layer *layer = first; layer <= last; layer++) {
        int64_t inputs = layer->inputs, outputs = layer->outputs;
        float *z = layer < last ? layer[1].input : layer->delta, floor = layer < last ? 0 : -INFINITY;
        if (layer->dropout) drop(network, layer->dropout, inputs * batch, layer->input);
        Matrix weight = {layer->weight + sample * outputs * inputs, inputs, 1};
        bbb_matmul(outputs, batch, inputs, weight, (Matrix){layer->input, batch, 1}, z, network->threads);
        for (int64_t i = 0; i < outputs; i++) {
            float bias = layer->bias ? layer->bias[sample * outputs + i] : 0;
            for (int64_t j = i * batch; j < (i + 1) * batch; j++) z[j] = at_least(z[j] + bias, floor);
        }
    }
    transpose(last->outputs, batch, last->delta, output);
}

/* Follows a forward pass of the same sample. */
void bbb_backward(Network *network, int64_t sample, int64_t batch, const float *output_grad) {
    Layer *first = network->layers, *last = first + network->count - 1;
    transpose(batch, last->outputs, output_grad, last->delta);
    for (Layer *layer = last;; layer--) {
        int64_t inputs = layer->inputs, outputs = layer->outputs, offset = sample * outputs * inputs;
        Matrix delta = {layer->delta, batch, 1};
        bbb_matmul(outputs, inputs, batch, delta, (Matrix){layer->input, 1, batch}, layer->weight_grad + offset,
                   network->threads);
        for (int64_t i = 0; layer->bias && i < outputs; i++) {
            const float *row = delta.data + i * batch; /* read through layer, the loop would compile to gathers */
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int64_t j = 0; j < batch; j++) sum += row[j];
            layer->bias_grad[sample * outputs + i] = sum;
        }
        if (layer == first) return;
        float *below = layer[-1].delta, scale = 1 / (1 - layer->dropout);
        bbb_matmul(inputs, batch, outputs, (Matrix){layer->weight + offset, 1, inputs}, delta, below, network->threads);
        /* An input is positive just where both the ReLU and the dropout let it through. */
        for (int64_t j = 0; j < inputs * batch; j++) below[j] *= layer->input[j] > 0 ? scale : 0;
    }
}
