package io.epp.server.extproc;

import com.google.common.io.ByteStreams;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.UnsafeByteOperations;
import com.google.protobuf.WireFormat;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.epp.server.request.Rejection;
import io.grpc.KnownLength;
import io.grpc.MethodDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/**
 * Takes the gateway's messages from gRPC as bytes, and decodes them more cheaply than gRPC's own marshaller. That one copies a body twice,
 * and decodes the metadata that Envoy repeats with every chunk of a response.
 */
final class MessageBytes implements MethodDescriptor.Marshaller<ByteString> {
    private static final int RESPONSE_BODY = tagOf(ProcessingRequest.RESPONSE_BODY_FIELD_NUMBER);
    private static final int METADATA = tagOf(ProcessingRequest.METADATA_CONTEXT_FIELD_NUMBER);

    @Override
    public InputStream stream(ByteString message) {
        return message.newInput();
    }

    @Override
    public ByteString parse(InputStream message) {
        try {
            if (!(message instanceof KnownLength)) {
                return ByteString.readFrom(message);
            }
            byte[] bytes = new byte[message.available()];
            ByteStreams.readFully(message, bytes);
            return UnsafeByteOperations.unsafeWrap(bytes);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** A chunk of a response comes without its metadata. */
    static ProcessingRequest decode(ByteString bytes) throws Rejection {
        try {
            CodedInputStream fields = sharing(bytes);
            if (fields.readTag() == RESPONSE_BODY) {
                ByteString chunk = fields.readBytes();
                int next = fields.readTag();
                if (next == 0 || (next == METADATA && fields.skipField(next) && fields.isAtEnd())) {
                    return ProcessingRequest.newBuilder()
                            .setResponseBody(HttpBody.parseFrom(sharing(chunk)))
                            .build();
                }
            }
            ProcessingRequest message = ProcessingRequest.parseFrom(sharing(bytes));
            // A request's chunk is held, and would keep the whole message alive although only the chunk is counted.
            boolean isMostlyChunk = message.getRequestBody().getBody().size() >= bytes.size() - bytes.size() / 16;
            return !message.hasRequestBody() || isMostlyChunk ? message : ProcessingRequest.parseFrom(bytes);
        } catch (IOException e) {
            throw new Rejection(
                    Rejection.Reason.GATEWAY_MISCONFIGURED, "the gateway sent something that is no ext_proc message");
        }
    }

    /** What is read from it shares the bytes instead of copying them. */
    private static CodedInputStream sharing(ByteString bytes) {
        CodedInputStream input = bytes.newCodedInput();
        input.enableAliasing(true);
        return input;
    }

    private static int tagOf(int field) {
        return field << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED;
    }
}
