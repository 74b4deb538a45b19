package io.epp.scheduling.admission;

import io.epp.scheduling.api.Plugin;
import java.util.List;

/** Keeps some capacity back from the lower priorities. */
public interface UsageLimit extends Plugin {
    /** Whether a request of {@code priorities.get(band)} may go now. The priorities run from the highest. */
    boolean isOpen(double saturation, int band, List<Integer> priorities);
}
