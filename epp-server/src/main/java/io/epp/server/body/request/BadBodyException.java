package io.epp.server.body.request;

/**
 * A request body that is not JSON, or is nested too deeply. The message is safe to log and to return: it never quotes
 * the body.
 */
public final class BadBodyException extends Exception {
    public BadBodyException(String message) {
        super(message, null, false, false);
    }

    static BadBodyException brokenJson(int offset) {
        return new BadBodyException("request body has broken JSON near byte " + offset);
    }

    static BadBodyException truncated(int length) {
        return new BadBodyException("request body is truncated: its JSON is unfinished at byte " + length);
    }

    static BadBodyException trailingGarbage(int offset) {
        return new BadBodyException("request body has trailing garbage after its JSON at byte " + offset);
    }

    static BadBodyException invalidUtf8(int offset) {
        return new BadBodyException("request body has invalid UTF-8 at byte " + offset);
    }

    static BadBodyException tooDeep(int limit, int offset) {
        return new BadBodyException("request body is nested deeper than " + limit + " levels at byte " + offset
                + "; --max-json-depth sets the limit");
    }
}
