package io.epp.datastore.support;

/** A file or text that cannot be used. The message has one line for each fault, with its place. */
public final class InvalidDocumentException extends Exception {
    public InvalidDocumentException(String message) {
        super(message);
    }
}
