/* The pass over the weights: complexity gradient, optimiser update and next draw. compiled.py says it in torch.
   Each block of weights stays in the fastest cache while the short loops below run over it. */
#include "kernel.h"
#include "noise.h"

#ifdef DOPF
#define PF(x) x
#else
#define PF(x)
#endif
#define WORTH_A_THREAD 100000 /* weights */

/* This step's constants for one parameter. Adam's bias corrections are folded into rate and v_scale. */
typedef struct { float rate, keep1, keep2, gain1, gain2, v_scale, epsilon, weight_decay; } Rule;

static Rule next_rule(const Parameter *p) {
    if (!p->m) return (Rule){.rate = p->lr, .weight_decay = p->weight_decay};
    double step = *p->step += 1, correction1 = 1 - pow(p->beta1, step), correction2 = 1 - pow(p->beta2, step);
    return (Rule){p->lr / correction1, p->beta1, p->beta2, 1 - p->beta1, 1 - p->beta2,
                  1 / sqrt(correction2), p->epsilon, p->weight_decay};
}

INLINE void descend(const Parameter *p, Rule rule, int64_t start, int n, const float *restrict grad) {
    float *restrict value = p->value + start;
    if (!p->m) {
        EACH(i, n) value[i] -= rule.rate * (grad[i] + rule.weight_decay * value[i]);
        return;
    }
    float *restrict m = p->m + start, *restrict v = p->v + start;
    EACH(i, n) {
        float g = grad[i] + rule.weight_decay * value[i];
        m[i] = rule.keep1 * m[i] + rule.gain1 * g;
        v[i] = rule.keep2 * v[i] + rule.gain2 * g * g;
        value[i] -= rule.rate * m[i] / (sqrtf(v[i]) * rule.v_scale + rule.epsilon);
    }
}

/* With g = d nll/dw - beta d log P/dw at w = mu + sigma eps, averaged over the draws:
       d loss/d mu = g,    d loss/d rho = (g eps - beta / sigma) sigmoid(rho). */
INLINE void gradients(const Weights *t, int samples, float beta, int64_t start, int n,
                      float *restrict d_mu, float *restrict d_rho) {
    const float *restrict mu = t->mu.value + start, *restrict rho = t->rho.value + start;
    const float slab = beta * t->precision1, spike = beta * t->precision2, share = 1.0f / samples;
    const float half_gap = 0.5f * (t->precision2 - t->precision1), log_odds = t->log_odds;
    float sigma[BLOCK], slope[BLOCK];
    EACH(i, n) {
        /* Below zero, sigma and sigmoid(rho) share the factor e^rho. It is cancelled by hand, as it may underflow. */
        float e = exponential(at_least(-fabsf(rho[i]), -87)), ratio = log1p_ratio(e);
        sigma[i] = at_least(rho[i], 0) + e * ratio;
        float reduced = rho[i] < 0 ? ratio : sigma[i], slope_over_sigma = 1 / ((1 + e) * reduced);
        slope[i] = slope_over_sigma * sigma[i];
        d_mu[i] = 0, d_rho[i] = -beta * slope_over_sigma;
    }
    for (int s = 0; s < samples; s++) {
        const float *restrict eps = t->eps + s * t->size + start, *restrict grad = t->grad + s * t->size + start;
        if (t->exact_kl)
            EACH(i, n) {
                d_mu[i] += share * (grad[i] + slab * mu[i]);
                d_rho[i] += share * (grad[i] * eps[i] + slab * sigma[i]) * slope[i];
            }
        else
            EACH(i, n) {
                /* The prior pulls w in by its two precisions, mixed by the odds that w came from the slab. */
                float w = mu[i] + sigma[i] * eps[i];
                float odds = exponential(at_most(at_least(half_gap * w * w - log_odds, -50), 50));
                float g = share * (grad[i] + w * ((spike + odds * slab) / (1 + odds)));
                d_mu[i] += g, d_rho[i] += g * eps[i] * slope[i];
            }
    }
}

INLINE void draw(const Update *update, const Weights *t, uint32_t block, int64_t start, int n) {
    const float *restrict mu = t->mu.value + start, *restrict rho = t->rho.value + start;
    float sigma[BLOCK], normals[BLOCK];
    EACH(i, n) sigma[i] = softplus(rho[i]);
    for (int s = 0; s < update->samples; s++) {
        float *restrict eps = t->eps + s * t->size + start, *restrict w = t->w + s * t->size + start;
        random_normals(update->seed, block, update->draws + s, normals);
        EACH(i, n) eps[i] = normals[i], w[i] = mu[i] + sigma[i] * normals[i];
    }
}

/* The loops visit the arrays one after another, which the processor does not foresee: ask for the next block early. */
INLINE void prefetch(const float *array, int64_t start) {
    if (array) for (int i = 0; i < BLOCK; i += 16) __builtin_prefetch(array + start + i);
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
                    float d_mu[BLOCK], d_rho[BLOCK];
                    gradients(t, update->samples, beta, start, n, d_mu, d_rho);
                    PF(prefetch(t->eps, start + BLOCK); prefetch(t->grad, start + BLOCK);)
                    descend(&t->mu, rules[j][0], start, n, d_mu);
                    PF(prefetch(t->mu.value, start + BLOCK); prefetch(t->rho.value, start + BLOCK);)
                    descend(&t->rho, rules[j][1], start, n, d_rho);
                    PF(prefetch(t->w, start);)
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

void bbb_draw(Update *update) { pass(update, NULL, 0); }

void bbb_update(Update *update, float kl_weight) {
    Rule rules[update->count][2];
    for (int j = 0; j < update->count; j++) {
        rules[j][0] = next_rule(&update->weights[j].mu);
        rules[j][1] = next_rule(&update->weights[j].rho);
    }
    pass(update, rules, kl_weight);
}
