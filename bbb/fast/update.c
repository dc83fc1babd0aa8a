/* The pass over the weights: complexity gradient, optimiser update and next draw. triton_kernels.py is its twin.
   Each block of weights stays in the fastest cache while the short loops below run over it. */
#include "kernel.h"
#include "noise.h"

#define WORTH_A_THREAD 100000 /* weights */

typedef float Block[BLOCK] __attribute__((aligned(64)));

/* This step's constants for one parameter. Adam's bias corrections are folded into rate and v_scale. */
typedef struct { float rate, keep1, keep2, gain1, gain2, v_scale, epsilon, weight_decay; } Rule;

static Rule next_rule(const Parameter *p) {
    if (!p->m) return (Rule){.rate = p->lr, .weight_decay = p->weight_decay};
    double step = *p->step += 1, correction1 = 1 - pow(p->beta1, step), correction2 = 1 - pow(p->beta2, step);
    return (Rule){p->lr / correction1, p->beta1, p->beta2, 1 - p->beta1, 1 - p->beta2,
                  1 / sqrt(correction2), p->epsilon, p->weight_decay};
}

/* A wide network's arrays outgrow the caches. Ask for the next block of one while this block is worked on. */
INLINE void fetch_next(const float *block) {
    for (int i = BLOCK; i < 2 * BLOCK; i += 16) __builtin_prefetch(block + i, 1, 2);
}

INLINE void descend(const Parameter *p, Rule rule, int64_t start, int n, const float *restrict grad) {
    float *restrict value = p->value + start;
    if (p->grad) memcpy(p->grad + start, grad, n * sizeof(float));
    if (!p->m) {
        EACH(i, n) value[i] -= rule.rate * (grad[i] + rule.weight_decay * value[i]);
        return;
    }
    float *restrict m = p->m + start, *restrict v = p->v + start;
    fetch_next(value), fetch_next(m), fetch_next(v);
    EACH(i, n) {
        float g = grad[i] + rule.weight_decay * value[i];
        m[i] = rule.keep1 * m[i] + rule.gain1 * g;
        v[i] = rule.keep2 * v[i] + rule.gain2 * g * g;
        value[i] -= rule.rate * m[i] / (sqrtf(v[i]) * rule.v_scale + rule.epsilon);
    }
}

/* With g = d nll/dw - beta d log P/dw at a draw w, averaged over the draws:
       d loss/d mu = g,    d loss/d rho = g dw/drho + beta d KL/drho,
   where the last term is the part that does not go through w. An exact slab leaves log P, and pulls on mu instead.
   Under local sampling only the KL sees w, and the likelihood's gradients are added as they are. */
INLINE void gradients(const Weights *t, int samples, float beta, int64_t start, int n,
                      float *restrict d_mu, float *restrict d_rho) {
    const float *restrict mu = t->mu.value + start, *restrict kl_rho = t->kl_rho + start;
    const float closed = t->exact_slab ? t->precision1 : 0, exact = beta * closed, share = 1.0f / samples;
    const float slab = beta * (t->precision1 - closed), spike = beta * (t->precision2 - closed); /* left to the draw */
    const float half_gap = 0.5f * (t->precision2 - t->precision1), log_odds = t->log_odds;
    EACH(i, n) d_mu[i] = exact * mu[i], d_rho[i] = beta * kl_rho[i];
    if (t->direct) {
        const float *restrict by_mu = t->direct + start, *restrict by_spread = by_mu + t->size;
        const float *restrict slope = t->variance ? t->variance + t->size + start : NULL;
        fetch_next(by_mu), fetch_next(by_spread);
        EACH(i, n) d_mu[i] += share * by_mu[i], d_rho[i] += share * by_spread[i] * (slope ? slope[i] : 1);
    }
    for (int64_t at = start; at < samples * t->size; at += t->size) {
        const float *restrict w = t->w + at, *restrict w_rho = t->w_rho + at, *restrict grad = t->grad + at;
        fetch_next(w), fetch_next(w_rho), fetch_next(grad);
        if (slab == 0 && spike == 0) {
            EACH(i, n) d_mu[i] += share * grad[i], d_rho[i] += share * grad[i] * w_rho[i];
            continue;
        }
        Block odds; /* that w came from the slab: they mix the two precisions with which the prior pulls it in */
        EACH(i, n) odds[i] = exponential(clamp(half_gap * w[i] * w[i] - log_odds, 50));
        EACH(i, n) {
            float g = share * (grad[i] + w[i] * ((spike + odds[i] * slab) / (1 + odds[i])));
            d_mu[i] += g, d_rho[i] += g * w_rho[i];
        }
    }
}

/* w = mu + sigma eps, with sigma = softplus(rho) = max(rho, 0) + log(1 + e) and e = exp(-|rho|). While sigma is at
   hand, also keep dw/drho = eps sigmoid(rho), and d KL/drho = -sigmoid(rho) / sigma, or the closed form's. */
INLINE void draw(const Update *update, const Weights *t, uint32_t block, int64_t start, int n) {
    const float *restrict mu = t->mu.value + start, *restrict rho = t->rho.value + start;
    const float exact = t->exact_slab ? t->precision1 : 0;
    float *restrict kl_rho = t->kl_rho + start;
    fetch_next(kl_rho);
    Block e, ratio, sigma, slope, eps;
    EACH(i, n) e[i] = exponential(-fabsf(clamp(rho[i], 87)));
    EACH(i, n) ratio[i] = log1p_ratio(e[i]);
    EACH(i, n) {
        sigma[i] = at_least(rho[i], 0) + e[i] * ratio[i];
        /* Below zero, sigma and sigmoid(rho) share the factor e^rho. It is cancelled by hand, as it may underflow. */
        float slope_over_sigma = 1 / ((1 + e[i]) * (rho[i] < 0 ? ratio[i] : sigma[i]));
        slope[i] = slope_over_sigma * sigma[i];
        kl_rho[i] = exact * sigma[i] * slope[i] - slope_over_sigma;
    }
    if (t->variance) {
        float *restrict variance = t->variance + start, *restrict variance_rho = variance + t->size;
        fetch_next(variance), fetch_next(variance_rho);
        EACH(i, n) variance[i] = sigma[i] * sigma[i], variance_rho[i] = 2 * sigma[i] * slope[i];
    }
    for (int s = 0; s < update->samples; s++) {
        float *restrict w = t->w + s * t->size + start, *restrict w_rho = t->w_rho + s * t->size + start;
        random_normals(update->seed, block, update->draws + s, eps);
        EACH(i, n) w[i] = mu[i] + sigma[i] * eps[i], w_rho[i] = slope[i] * eps[i];
    }
}

/* Without rules, only draw. */
static void pass(Update *update, Rule (*rules)[2], float beta) {
    int64_t total = 0;
    for (int j = 0; j < update->count; j++) total += update->weights[j].size;
#pragma omp parallel num_threads(update->threads) if (total > WORTH_A_THREAD)
    {
        unsigned before = flush_denormals();
        uint32_t first_block = 0;
        for (int j = 0; j < update->count; j++) {
            const Weights *t = update->weights + j;
            int64_t blocks = (t->size + BLOCK - 1) / BLOCK;
#pragma omp for schedule(static) nowait
            for (int64_t block = 0; block < blocks; block++) {
                int64_t start = block * BLOCK;
                int n = (int)smaller(BLOCK, t->size - start);
                if (rules && t->rho.value) {
                    Block d_mu, d_rho;
                    gradients(t, update->samples, beta, start, n, d_mu, d_rho);
                    descend(&t->mu, rules[j][0], start, n, d_mu);
                    descend(&t->rho, rules[j][1], start, n, d_rho);
                } else if (rules) {
                    descend(&t->mu, rules[j][0], start, n, t->grad + start);
                }
                if (t->rho.value) draw(update, t, first_block + block, start, n);
            }
            first_block += blocks;
        }
        restore_denormals(before);
    }
    update->draws += update->samples;
}

/* KL[q || P] in closed form, where every prior is one Gaussian. It is not finite if some parameter is not. */
double bbb_gaussian_kl(const Update *update) {
    double total = 0;
    for (const Weights *t = update->weights; t < update->weights + update->count; t++) {
        double constant = -0.5 * (1 + log(t->precision1));
        for (int64_t i = 0; i < t->size; i++) {
            float mu = t->mu.value[i], rho = t->rho.value[i], e = exponential(-fabsf(clamp(rho, 87)));
            float sigma = at_least(rho, 0) + e * log1p_ratio(e), log_sigma = rho < -20 ? rho : logf(sigma);
            total += 0.5f * t->precision1 * (sigma * sigma + mu * mu) - log_sigma + constant;
        }
    }
    return total;
}

/* The noise of one tensor's draw, for tests: that of whole blocks, counted on from the tensors before it. */
void bbb_noise(uint64_t seed, uint32_t draw, uint32_t first_block, uint32_t blocks, float *eps) {
    for (uint32_t i = 0; i < blocks; i++) random_normals(seed, first_block + i, draw, eps + (int64_t)i * BLOCK);
}

void bbb_draw(Update *update) { pass(update, NULL, 0); }

void bbb_update(Update *update, float kl_weight) {
    Rule rules[update->count][2];
    for (int j = 0; j < update->count; j++) {
        rules[j][0] = next_rule(&update->weights[j].mu);
        rules[j][1] = next_rule(&update->weights[j].rho);
    }
    pass(update, rules, kl_weight);
}
