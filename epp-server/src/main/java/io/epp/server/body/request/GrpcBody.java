package io.epp.server.body.request;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.io.IOException;
import java.util.Map;

/** Reads the prompt in a call of vLLM's gRPC API. A message that is compressed or broken has none, and the engine judges it. */
public final class GrpcBody {
    /** A message follows a flag for compression and its length. */
    public static final int FRAME_HEAD_BYTES = 5;

    private static final String GENERATE = "/vllm.grpc.engine.VllmEngine/Generate";
    private static final String EMBED = "/vllm.grpc.engine.VllmEngine/Embed";

    // Each tag is a field's number, shifted, with its wire type.
    private static final int TOKENIZED = 2 << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED;
    private static final int TEXT = 3 << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED;
    private static final int PACKED_IDS = 2 << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED;
    private static final int ONE_ID = 2 << 3 | WireFormat.WIRETYPE_VARINT;

    private GrpcBody() {}

    public static boolean isKnown(String path) {
        return generates(path) || path.equals(EMBED);
    }

    public static boolean generates(String path) {
        return path.equals(GENERATE);
    }

    public static ParsedBody read(String path, byte[] body) {
        Prompt prompt;
        try {
            prompt = body.length < FRAME_HEAD_BYTES || body[0] != 0 ? Prompt.EMPTY : promptIn(body, generates(path));
        } catch (IOException broken) {
            prompt = Prompt.EMPTY;
        }
        return new ParsedBody(new Request("", "", prompt, false, false, 0, 0, Map.of()), body, Fields.NONE);
    }

    private static Prompt promptIn(byte[] body, boolean mayBeText) throws IOException {
        var prompt = new Prompt.Builder();
        var in = CodedInputStream.newInstance(body, FRAME_HEAD_BYTES, body.length - FRAME_HEAD_BYTES);
        for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
            if (tag == TOKENIZED) {
                int outer = in.pushLimit(in.readRawVarint32());
                addIds(in, prompt);
                in.popLimit(outer);
            } else if (tag == TEXT && mayBeText) {
                int length = in.readRawVarint32();
                in.skipRawBytes(length);
                prompt.text(body, FRAME_HEAD_BYTES + in.getTotalBytesRead() - length, length);
            } else {
                in.skipField(tag);
            }
        }
        return prompt.build();
    }

    private static void addIds(CodedInputStream in, Prompt.Builder prompt) throws IOException {
        for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
            if (tag == PACKED_IDS) {
                int outer = in.pushLimit(in.readRawVarint32());
                while (!in.isAtEnd()) {
                    prompt.tokenId(in.readUInt32());
                }
                in.popLimit(outer);
            } else if (tag == ONE_ID) {
                prompt.tokenId(in.readUInt32());
            } else {
                in.skipField(tag);
            }
        }
    }
}
