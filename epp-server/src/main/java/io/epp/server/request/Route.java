package io.epp.server.request;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.Lease;
import io.epp.scheduling.api.Placement;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Where a request goes, and what must change in it besides the headers that are always removed.
 *
 * @param destinations the pick, then any fallbacks
 * @param standIns where else a gateway that retries may send it
 * @param isRepeatable whether it may be run again
 * @param bodyChanged whether {@link Exchange#body} differs from what the client sent
 * @param scores each candidate's total, by address; empty unless asked for
 */
public record Route(
        Placement placement,
        List<Address> destinations,
        List<Address> standIns,
        boolean isRepeatable,
        Map<String, String> setHeaders,
        List<String> removeHeaders,
        boolean bodyChanged,
        Map<Address, Double> scores) {

    static Route of(
            Lease lease,
            Map<String, String> fromPlugins,
            List<String> removeHeaders,
            boolean bodyChanged,
            Map<Address, Double> scores) {
        Placement placement = lease.placement();
        Endpoint pick = placement.destinations().get(0);
        Endpoint prefill = placement.prefill();
        Map<String, String> headers = new HashMap<>(fromPlugins);
        putRank(headers, Headers.ENGINE_RANK, pick);
        if (prefill != null) {
            headers.put(Headers.PREFILLER, prefill.address().toString());
            putRank(headers, Headers.PREFILLER_RANK, prefill);
        }
        if (!placement.encoders().isEmpty()) {
            headers.put(
                    Headers.ENCODERS,
                    placement.encoders().stream()
                            .map(encoder -> encoder.address().toString())
                            .distinct()
                            .collect(Collectors.joining(",")));
        }
        // Sidecars of llm-d read one spelling or the other, by their age.
        for (String name : List.of(Headers.PREFILLER, Headers.ENCODERS, Headers.KV_SOURCE)) {
            String value = headers.get(name);
            if (value != null) {
                headers.put(Headers.newSpelling(name), value);
            }
        }
        List<Address> destinations;
        if (placement.port() == 0) {
            destinations = placement.destinations().stream()
                    .filter(standsInFor(pick))
                    .map(Endpoint::address)
                    .toList();
        } else {
            destinations = List.of(new Address(pick.address().ip(), placement.port()));
            headers.put(Headers.PICKED_RANK_ADDRESS, pick.address().toString());
        }

        return new Route(
                placement,
                destinations,
                placement.port() == 0
                        ? lease.standIns().stream().map(Endpoint::address).toList()
                        : List.of(),
                lease.request().handling().isRepeatable(),
                headers,
                removeHeaders,
                bodyChanged,
                scores);
    }

    /** A retry carries the same rank header, so only endpoints of that rank can stand in for the pick. */
    static Predicate<Endpoint> standsInFor(Endpoint pick) {
        return endpoint -> endpoint.spec().engineRank() == pick.spec().engineRank();
    }

    private static void putRank(Map<String, String> headers, String name, Endpoint endpoint) {
        if (endpoint.spec().engineRank() != EndpointSpec.WHOLE_PORT) {
            headers.put(name, Integer.toString(endpoint.spec().engineRank()));
        }
    }
}
