package io.epp.scheduling.api;

import java.util.Set;

/** Anything that an EndpointPickerConfig can declare. */
public interface Plugin {
    /** What the checks should know about this plugin. Any thread may ask at any time, so return a constant. */
    default Set<Trait> traits() {
        return Set.of();
    }
}
