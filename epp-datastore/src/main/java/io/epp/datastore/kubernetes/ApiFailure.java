package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;

/**
 * Why a call failed, in one line.
 *
 * @param status the HTTP status, or {@link #NO_ANSWER}
 */
record ApiFailure(int status, String reason) {
    static final int NO_ANSWER = 0;

    private static final int BAD_REQUEST = 400;
    private static final int FORBIDDEN = 403;
    private static final int NOT_FOUND = 404;

    static ApiFailure of(Throwable thrown) {
        Throwable telling = thrown;
        for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
            if (cause instanceof KubernetesClientException answer && answer.getCode() > 0) {
                return new ApiFailure(answer.getCode(), describe(answer));
            }
            if (cause.getMessage() != null || cause instanceof IOException) {
                telling = cause;
            }
        }
        return new ApiFailure(NO_ANSWER, firstLine(telling.toString()));
    }

    /** The server works, and says no. Anything else is an outage. */
    boolean isRefusal() {
        return status == BAD_REQUEST || status == FORBIDDEN || status == NOT_FOUND;
    }

    private static String describe(KubernetesClientException answer) {
        String said = answer.getStatus() == null ? null : answer.getStatus().getMessage();
        if (answer.getCode() == NOT_FOUND && (said == null || !said.startsWith("namespaces "))) {
            return "their CRD is not installed (404)";
        }
        // A 403's own words name the account, the verb and the namespace.
        return firstLine(said == null ? "the server refused or failed" : said) + " (" + answer.getCode() + ")";
    }

    private static String firstLine(String text) {
        return text.lines().findFirst().orElse("");
    }
}
