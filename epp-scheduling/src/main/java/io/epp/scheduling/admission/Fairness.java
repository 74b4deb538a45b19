package io.epp.scheduling.admission;

import io.epp.scheduling.api.Plugin;

/** How a band chooses among its tenants. */
public enum Fairness implements Plugin {
    /** The best request, whoever sent it. */
    GLOBAL_STRICT,
    ROUND_ROBIN
}
