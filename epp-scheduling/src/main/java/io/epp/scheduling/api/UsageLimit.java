package io.epp.scheduling.api;

import java.util.List;

/**
 * Decides at what saturation each priority must wait, and so keeps capacity for the higher ones. A config names it in
 * {@code flowControl.usageLimitPolicyPluginRef}.
 */
public interface UsageLimit extends Plugin {
    /**
     * Whether a request of {@code priorities.get(band)} may go now. If the call throws, it may while the saturation is
     * below 1.
     *
     * @param priorities those that the config lists or a request has had, highest first
     */
    boolean isOpen(double saturation, int band, List<Integer> priorities);
}
