package io.epp.server.http;

import com.google.protobuf.ByteString;
import io.epp.server.request.Rejection;

/** The handling of one request. It ends by answering through its {@link Reply}. */
public interface Call {
    default void append(ByteString chunk) throws Rejection {}

    /** More of the body is to come. */
    default void awaitRest() {}

    /** The request is whole. */
    void start() throws Rejection;

    /** The client has stopped or resumed taking bytes. */
    default void onWritability(boolean writable) {}

    default void onRejected(Rejection rejection) {}

    /** Called once, when the reply is over or the client has left. */
    default void close() {}
}
