package io.epp.kvevents;

/** What a block in each tier is worth, where 1 is a block that needs no work at all. */
public record TierWeights(double gpu, double cpu, double storage) {
    public static final TierWeights DEFAULT = new TierWeights(1, 0.5, 0.25);

    public double of(Tier tier) {
        return switch (tier) {
            case GPU -> gpu;
            case CPU -> cpu;
            case STORAGE -> storage;
        };
    }
}
