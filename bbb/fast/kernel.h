/* The kernel's interface. kernel.py mirrors these structures field for field. */
#pragma once
#include <stdint.h>

/* One trained tensor. Adam's moments m and v are NULL under plain SGD. */
typedef struct {
    float *value, *m, *v, *grad, *step; /* grad is NULL, or room for the gradient */
    double lr, beta1, beta2, epsilon, weight_decay;
} Parameter;

/* A posterior, or an ordinary weight: that has no rho.value, and is its own draw. */
typedef struct {
    int64_t size;
    Parameter mu, rho;
    float *w, *grad, *w_rho;                /* [samples][size]: the draws, d nll/dw at them, and dw/drho */
    float *kl_rho;                          /* [size]: see draw() */
    float precision1, precision2, log_odds; /* the prior: 1/sigma1^2, 1/sigma2^2, log(spike / slab) at w = 0 */
    int32_t exact_slab;                     /* the KL from N(0, sigma1^2) is in closed form: only the spike's term is drawn */
    float *direct;                          /* [2][size] or NULL: d nll/d mu and d nll/d rho, not by way of w */
    float *variance;                        /* [2][size] or NULL: sigma^2 and its slope in rho; direct is then by sigma^2 */
} Weights;

typedef struct {
    Weights *weights;
    int32_t count, samples, threads;
    uint32_t draws; /* made so far under this seed */
    uint64_t seed;
} Update;

/* A linear layer with dropout on its input, and a ReLU on its output unless it is the last. */
typedef struct {
    int64_t inputs, outputs;
    float *weight, *bias, *weight_grad, *bias_grad; /* [samples][...]; the biases may be NULL */
    float *input, *delta;                           /* [inputs][batch], and the gradient at the output, [outputs][batch] */
    float dropout;
} Layer;

typedef struct {
    Layer *layers;
    int32_t count, threads;
    uint32_t masks; /* drawn so far under this seed */
    uint64_t seed;
} Network;

/* A matrix whose element (i, j) is data[i * row + j * column]. */
typedef struct {
    const float *data;
    int64_t row, column;
} Matrix;

void bbb_draw(Update *update);
void bbb_update(Update *update, float kl_weight);
double bbb_gaussian_kl(const Update *update);
void bbb_forward(Network *network, int64_t sample, int64_t batch, const float *x, float *output);
void bbb_backward(Network *network, int64_t sample, int64_t batch, const float *output_grad);
void bbb_forward_draws(Network *network, int64_t samples, int64_t batch, const float *x, float *outputs);
void bbb_backward_draws(const Network *network, int64_t samples, int64_t batch, float *output_grads);
void bbb_forward_local(Network *means, Network *variances, int64_t batch, const float *x, const float *noise, float *output);
void bbb_backward_local(Network *means, Network *variances, int64_t batch, const float *output_grad);
void bbb_matmul(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int32_t threads);
