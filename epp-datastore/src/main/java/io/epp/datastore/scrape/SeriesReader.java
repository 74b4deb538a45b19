package io.epp.datastore.scrape;

import org.jspecify.annotations.Nullable;

/**
 * One place where a page may give a quantity.
 *
 * @param valueLabel the label that holds the number, or null if the sample's value does
 */
record SeriesReader(
        Quantity quantity,
        MetricSelector selector,
        @Nullable String valueLabel) {

    /** The quantity in a sample of the selector's name, or NaN. */
    double read(Sample sample) {
        if (!selector.matches(sample) || isPartOfTotal(sample)) {
            return Double.NaN;
        }
        double value = valueLabel == null ? sample.value() : sample.numericLabel(valueLabel);
        return quantity.isPlausible(value) ? value : Double.NaN;
    }

    /** SGLang writes a series per priority beside the total, whose priority is empty. */
    private boolean isPartOfTotal(Sample sample) {
        return sample.name().startsWith("sglang")
                && !sample.label("priority").isEmpty()
                && !selector.labels().containsKey("priority");
    }
}
