package io.epp.server.body.response;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.request.GrpcBody;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Reads the token counts in the answer of vLLM's gRPC method Generate. Each message is a chunk or the completion, and the last one's counts stand. */
public final class GrpcUsageReader implements UsageReader {
    /** A larger message is passed over, since it would have to be held whole. */
    private static final int MAX_MESSAGE_BYTES = 256 << 10;

    private static final int CHUNK = 1;
    private static final int COMPLETE = 2;

    private ByteString pending = ByteString.EMPTY;
    private long toSkip;
    private @Nullable Usage usage;
    private boolean failed;

    @Override
    public void accept(ByteString chunk) {
        int skipped = (int) Math.min(toSkip, chunk.size());
        toSkip -= skipped;
        pending = pending.concat(chunk.substring(skipped));
        while (pending.size() >= GrpcBody.FRAME_HEAD_BYTES) {
            long length = Integer.toUnsignedLong(pending.substring(1, GrpcBody.FRAME_HEAD_BYTES)
                    .asReadOnlyByteBuffer()
                    .getInt());
            long end = GrpcBody.FRAME_HEAD_BYTES + length;
            if (length > MAX_MESSAGE_BYTES || pending.byteAt(0) != 0) {
                failed = true;
                toSkip = Math.max(0, end - pending.size());
            } else if (pending.size() < end) {
                return;
            } else {
                read(pending.substring(GrpcBody.FRAME_HEAD_BYTES, (int) end).newCodedInput());
            }
            pending = pending.substring((int) Math.min(end, pending.size()));
        }
    }

    private void read(CodedInputStream in) {
        try {
            int tag = in.readTag();
            int kind = WireFormat.getTagFieldNumber(tag);
            if ((kind != CHUNK && kind != COMPLETE)
                    || WireFormat.getTagWireType(tag) != WireFormat.WIRETYPE_LENGTH_DELIMITED) {
                return;
            }
            in.pushLimit(in.readRawVarint32());
            // The prompt, output and cached counts are the fields 2 to 4 of a chunk, and 3 to 5 of the completion.
            long[] counts = new long[3];
            for (tag = in.readTag(); tag != 0; tag = in.readTag()) {
                int count = WireFormat.getTagFieldNumber(tag) - kind - 1;
                if (count >= 0
                        && count < counts.length
                        && WireFormat.getTagWireType(tag) == WireFormat.WIRETYPE_VARINT) {
                    counts[count] = Integer.toUnsignedLong(in.readUInt32());
                } else {
                    in.skipField(tag);
                }
            }
            usage = counts[0] + counts[1] > 0 ? new Usage(counts[0], counts[1], counts[2]) : usage;
        } catch (IOException broken) {
            failed = true;
        }
    }

    @Override
    public @Nullable Usage finish() {
        pending = ByteString.EMPTY;
        return failed ? null : usage;
    }

    @Override
    public String responseId() {
        return "";
    }

    @Override
    public @Nullable StreamEnd streamEnd() {
        return null;
    }

    @Override
    public boolean failed() {
        return failed;
    }
}
