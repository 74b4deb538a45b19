package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.client.KubernetesClientException;

/**
 * Why a list or watch failed, in one line.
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
            if (cause.getMessage() != null) {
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
        return switch (answer.getCode()) {
            case FORBIDDEN -> "this account may not list and watch them (403)";
            case NOT_FOUND -> "their CRD is not installed (404)";
            default -> firstLine(said == null ? "the server failed" : said) + " (" + answer.getCode() + ")";
        };
    }

    private static String firstLine(String text) {
        return text.lines().findFirst().orElse("");
    }
}
