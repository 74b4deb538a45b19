package io.epp.server.checks;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One check's result for one endpoint, or for the pool.
 *
 * @param endpoint null if it is about the whole pool
 * @param fix what the user should do; empty if there is nothing to do
 */
public record Finding(Check check, Status status, @Nullable EndpointSpec endpoint, String detail, String fix) {
    /** From best to worst. */
    public enum Status {
        PASS,
        /** The check has no evidence either way. */
        UNKNOWN,
        /** The check is still waiting for an answer. */
        PENDING,
        WARN,
        FAIL
    }

    static Finding of(Check check, Status status, String detail, String fix) {
        return new Finding(check, status, null, detail, fix);
    }

    static Finding of(Check check, Status status, Endpoint endpoint, String detail, String fix) {
        return new Finding(check, status, endpoint.spec(), detail, fix);
    }

    /** Returns the findings, or a single passing one if there are none. */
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
