package io.epp.server.routing;

import io.epp.datastore.Address;
import java.util.List;
import java.util.Map;

/**
 * Where a request goes, and what must change in it besides the headers that are always removed.
 *
 * @param destinations the pick, then any fallbacks
 * @param bodyChanged whether {@link Exchange#body} differs from what the client sent
 * @param scores each candidate's total, by address; empty unless asked for
 */
public record Route(
        List<Address> destinations,
        Map<String, String> setHeaders,
        List<String> removeHeaders,
        boolean bodyChanged,
        Map<Address, Double> scores) {}
