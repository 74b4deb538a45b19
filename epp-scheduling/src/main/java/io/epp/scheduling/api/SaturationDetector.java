package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Says how full the pool is. A config names it in {@code flowControl.saturationDetector.pluginRef}. */
public interface SaturationDetector extends Plugin {
    /**
     * The pool's saturation, from 0 when it is idle. At 1 or more it should be given no more requests. If the call throws
     * or returns NaN, the saturation is taken to be 0.
     *
     * @param endpoints the whole pool, which may be empty
     * @param now the time on the picker's clock
     * @param reserving whether to count the requests admitted since the last scrape, which the engines' metrics cannot
     *     show yet. It is true under flow control, so that a long queue is not released all at once.
     */
    double saturation(List<Endpoint> endpoints, long now, boolean reserving);
}
