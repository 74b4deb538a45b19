package io.epp.server.request;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Endpoints named by a gateway: {@code ip:port} is exact, and a bare IP means every port. */
public final class SubsetHint implements Predicate<Endpoint> {
    private final Set<Address> addresses = new HashSet<>();
    private final Set<String> ips = new HashSet<>();

    /** Each entry may be a comma list. One that is no address matches nothing. */
    public SubsetHint(List<String> entries) {
        for (String entry : entries) {
            for (String item : entry.split(",", -1)) {
                add(item.strip());
            }
        }
    }

    /** Whether it allows nothing, now or later. */
    boolean isEmpty() {
        return addresses.isEmpty() && ips.isEmpty();
    }

    /** The well-formed entries, so that the text is fit for a header. */
    @Override
    public String toString() {
        return Stream.concat(addresses.stream().map(Address::toString), ips.stream())
                .collect(Collectors.joining(","));
    }

    private void add(String item) {
        int colon = item.lastIndexOf(':');
        boolean hasPort = item.startsWith("[") ? !item.endsWith("]") : colon >= 0 && colon == item.indexOf(':');
        try {
            if (hasPort) {
                addresses.add(Address.parse(item));
            } else {
                ips.add(Address.canonicalIp(item));
            }
        } catch (IllegalArgumentException notAnAddress) {
            // No endpoint can have it.
        }
    }

    @Override
    public boolean test(Endpoint endpoint) {
        return addresses.contains(endpoint.address())
                || ips.contains(endpoint.address().ip());
    }
}
