/* All the updates that follow one step of the bandit, in one call: made one by one from Python, they are mostly overhead. */
#include <string.h>

#include "kernel.h"

/* rows and rewards are [updates][batch], and x and grad are room for one batch. Returns the mean over the
   updates of half the summed squared residuals, in units of the likelihood's standard deviation. */
double bandit_learn(Network *network, Update *update, const float *inputs, const int64_t *rows, const float *rewards,
                    const float *kl_weights, int64_t updates, int64_t batch, float precision, float *x, float *grad) {
    int64_t width = network->layers[0].inputs;
    double cost = 0;
    for (int64_t u = 0; u < updates; u++, rows += batch, rewards += batch) {
        for (int64_t i = 0; i < batch; i++) memcpy(x + i * width, inputs + rows[i] * width, width * sizeof(float));
        for (int sample = 0; sample < update->samples; sample++) {
            bbb_forward(network, sample, batch, x, grad);
            for (int64_t i = 0; i < batch; i++) {
                float residual = grad[i] - rewards[i];
                grad[i] = precision * residual;
                cost += 0.5 * grad[i] * residual;
            }
            bbb_backward(network, sample, batch, grad);
        }
        bbb_update(update, kl_weights[u]);
    }
    return cost / (updates * update->samples);
}
