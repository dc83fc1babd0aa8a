/* network.c for all the draws of a step. A thread that has a whole draw to itself waits for no other, and keeps its
   activations in its own cache. The threads share each of the draws that are left over. */
#include "kernel.h"
#include "maths.h"

#define WORTH_A_THREAD 2000000 /* multiplications in one draw */

static uint32_t masks_of(const Network *network, int64_t draws) {
    uint32_t masks = 0;
    for (int j = 0; j < network->count; j++) masks += network->layers[j].dropout != 0;
    return draws * masks;
}

/* Forward from x, or backward if that is NULL. The layers' activations have room for one draw after another. */
static void one_draw(const Network *network, int64_t sample, int32_t threads, int64_t batch, const float *x, float *ends) {
    Layer layers[network->count];
    for (int j = 0; j < network->count; j++) {
        layers[j] = network->layers[j];
        layers[j].input += sample * batch * layers[j].inputs, layers[j].delta += sample * batch * layers[j].outputs;
    }
    Network own = {layers, network->count, threads, network->masks + masks_of(network, sample), network->seed};
    float *end = ends + sample * batch * layers[own.count - 1].outputs;
    unsigned before = flush_denormals();
    if (x) bbb_forward(&own, sample, batch, x, end);
    else bbb_backward(&own, sample, batch, end);
    restore_denormals(before);
}

static void every_draw(const Network *network, int64_t samples, int64_t batch, const float *x, float *ends) {
    int64_t work = 0;
    for (int j = 0; j < network->count; j++) work += batch * network->layers[j].inputs * network->layers[j].outputs;
    int64_t alone = work > WORTH_A_THREAD ? samples - samples % network->threads : 0;
#pragma omp parallel for schedule(static) num_threads(network->threads) if (alone)
    for (int64_t sample = 0; sample < alone; sample++) one_draw(network, sample, 1, batch, x, ends);
    for (int64_t sample = alone; sample < samples; sample++) one_draw(network, sample, network->threads, batch, x, ends);
}

void bbb_forward_draws(Network *network, int64_t samples, int64_t batch, const float *x, float *outputs) {
    every_draw(network, samples, batch, x, outputs);
    network->masks += masks_of(network, samples);
}

void bbb_backward_draws(const Network *network, int64_t samples, int64_t batch, float *output_grads) {
    every_draw(network, samples, batch, NULL, output_grads);
}
