package io.epp.scheduling.admission;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Plugin;
import java.util.List;

/** Says how full the pool is. At 1 it should be given no more. */
public interface SaturationDetector extends Plugin {
    /** With {@code reserving}, it also counts requests that the engines' own metrics cannot show yet. */
    double saturation(List<Endpoint> endpoints, long now, boolean reserving);
}
