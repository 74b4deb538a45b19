package io.epp.datastore.rules;

/** A model name that a request may be sent under, and its share of the draw. */
public record Target(String model, int weight) {
    public static final int UNWEIGHTED = 0;

    public Target {
        if (weight < 0) {
            throw new IllegalArgumentException("weight must not be negative, got " + weight);
        }
    }
}
