package io.epp.datastore.scrape;

import io.epp.datastore.Address;
import java.net.URI;
import org.jspecify.annotations.Nullable;

/**
 * Where a metrics page is.
 *
 * @param target the path and query, as they go in a request line
 */
record PageUrl(String scheme, Address address, String target) {

    static PageUrl of(Address address, ScrapeSettings settings) {
        return new PageUrl(settings.https() ? "https" : "http", address, settings.path());
    }

    /** Where a {@code Location} header points; null unless that is this origin, so no engine can send us elsewhere. */
    @Nullable
    PageUrl redirect(String location) {
        try {
            URI next = URI.create(toString()).resolve(location);
            if (!scheme.equalsIgnoreCase(next.getScheme()) || next.getHost() == null) {
                return null;
            }
            int defaultPort = scheme.equals("https") ? 443 : 80;
            if (!address.equals(new Address(next.getHost(), next.getPort() < 0 ? defaultPort : next.getPort()))) {
                return null;
            }
            String path = next.getRawPath().isEmpty() ? "/" : next.getRawPath();
            return new PageUrl(scheme, address, next.getRawQuery() == null ? path : path + "?" + next.getRawQuery());
        } catch (IllegalArgumentException notAnIpUrl) {
            return null;
        }
    }

    @Override
    public String toString() {
        return scheme + "://" + address + target;
    }
}
