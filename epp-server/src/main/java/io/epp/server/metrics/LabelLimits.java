package io.epp.server.metrics;

/**
 * How many label values get series of their own.
 *
 * @param models the models that engines list; a model counts once for each target and priority that it comes with
 * @param tenants the fairness ids
 */
public record LabelLimits(int models, int tenants) {
    public static final LabelLimits DEFAULT = new LabelLimits(1000, 100);

    private static final int FEW_MODELS = 100;

    /** The models that are known only from an answer. They get less room, since some engines answer to any name. */
    int unlistedModels() {
        return Math.max(Math.min(models, FEW_MODELS), models / 4);
    }

    /** The pairs of a model and a tenant. Without a limit of their own, the other two would multiply. */
    int pairs() {
        return Math.max(tenants, models / 2);
    }
}
