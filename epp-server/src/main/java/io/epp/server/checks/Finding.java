package io.epp.server.checks;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What one check says of one thing.
 *
 * @param endpoint null if it is about the whole pool
 * @param mend empty if there is nothing to do
 */
public record Finding(Check check, Status status, @Nullable EndpointSpec endpoint, String detail, String mend) {
    /** From best to worst. */
    public enum Status {
        PASS,
        /** Nothing has happened that could tell. */
        UNKNOWN,
        /** The answer is on its way. */
        PENDING,
        WARN,
        FAIL
    }

    static Finding of(Check check, Status status, String detail, String mend) {
        return new Finding(check, status, null, detail, mend);
    }

    static Finding of(Check check, Status status, Endpoint endpoint, String detail, String mend) {
        return new Finding(check, status, endpoint.spec(), detail, mend);
    }

    /** The findings, or one that says that all is well. */
    static List<Finding> orPass(Check check, Stream<Finding> findings, String otherwise) {
        List<Finding> found = findings.toList();
        return found.isEmpty() ? List.of(of(check, Status.PASS, otherwise, "")) : found;
    }

    public boolean isTrouble() {
        return status == Status.WARN || status == Status.FAIL;
    }

    /** The endpoint by name and address, or "pool". */
    public String subject() {
        return endpoint == null ? "pool" : endpoint.id() + " (" + endpoint.address() + ")";
    }
}
