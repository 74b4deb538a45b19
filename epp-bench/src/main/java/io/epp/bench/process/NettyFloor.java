package io.epp.bench.process;

import com.google.protobuf.CodedOutputStream;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.datastore.net.Transport;
import io.epp.server.log.Logging;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.codec.http2.DefaultHttp2Headers;
import io.netty.handler.codec.http2.Http2ConnectionEncoder;
import io.netty.handler.codec.http2.Http2ConnectionHandler;
import io.netty.handler.codec.http2.Http2ConnectionHandlerBuilder;
import io.netty.handler.codec.http2.Http2Exception;
import io.netty.handler.codec.http2.Http2FrameAdapter;
import io.netty.handler.codec.http2.Http2Headers;
import io.netty.handler.codec.http2.Http2Settings;
import io.netty.handler.ssl.SslContext;
import io.netty.util.collection.IntObjectHashMap;
import io.netty.util.collection.IntObjectMap;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * The {@link Floor} without grpc-java or protobuf, on Netty's lowest HTTP/2 layer. It shows the most that replacing gRPC's streams could
 * gain. A chunk's message is wrapped into its reply undecoded, and all the replies to one read share a flush. It understands only
 * what the benchmark sends.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write closes the connection, which fails the run.
public final class NettyFloor extends Http2FrameAdapter {
    /** A flag byte and a length come before each gRPC message. */
    private static final int PREFIX_BYTES = 5;

    private static final int WINDOW_BYTES = 1 << 20;
    private static final byte[] DESTINATION = Floor.DESTINATION.toByteArray();
    private static final byte[] RESPONSE_HEADERS = Floor.RESPONSE_HEADERS.toByteArray();

    /** What has come of a stream's next message, and the replies that wait for the end of its request. */
    private record Stream(ByteBuf arrived, List<ByteBuf> held) {}

    private final IntObjectMap<Stream> streams = new IntObjectHashMap<>();
    private final Http2ConnectionHandler handler = new Http2ConnectionHandlerBuilder()
            .server(true)
            .initialSettings(new Http2Settings().initialWindowSize(WINDOW_BYTES))
            .frameListener(this)
            .build();
    private final Http2ConnectionEncoder encoder = handler.encoder();

    private NettyFloor() {}

    /** Takes a picker's flags, and reads only the ports and TLS. */
    public static void main(String[] flags) throws IOException, InterruptedException {
        Logging.configure(Logging.WARNINGS_ONLY);
        EventLoopGroup loops = Transport.newLoops("floor", Runtime.getRuntime().availableProcessors());
        SslContext tls = Floor.tlsOf(flags);
        new ServerBootstrap()
                .group(loops)
                .channel(Transport.serverChannel())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        if (tls != null) {
                            channel.pipeline().addLast(tls.newHandler(channel.alloc()));
                        }
                        channel.pipeline().addLast(new NettyFloor().handler);
                    }
                })
                .bind("127.0.0.1", Floor.portOf("--grpc-port=", flags))
                .sync();
        Floor.serveHealth(flags, loops);
    }

    @Override
    public void onSettingsRead(ChannelHandlerContext context, Http2Settings settings) throws Http2Exception {
        handler.connection()
                .local()
                .flowController()
                .incrementWindowSize(handler.connection().connectionStream(), WINDOW_BYTES);
    }

    @Override
    public void onHeadersRead(
            ChannelHandlerContext context,
            int id,
            Http2Headers headers,
            int parent,
            short weight,
            boolean exclusive,
            int padding,
            boolean end) {
        streams.put(id, new Stream(context.alloc().buffer(), new ArrayList<>()));
        encoder.writeHeaders(
                context,
                id,
                new DefaultHttp2Headers().status("200").set("content-type", "application/grpc"),
                0,
                false,
                context.newPromise());
    }

    @Override
    public int onDataRead(ChannelHandlerContext context, int id, ByteBuf data, int padding, boolean end) {
        int consumed = data.readableBytes() + padding;
        Stream stream = streams.get(id);
        if (stream == null) {
            return consumed;
        }
        ByteBuf bytes = stream.arrived().isReadable() ? stream.arrived().writeBytes(data) : data;
        while (bytes.readableBytes() >= PREFIX_BYTES
                && bytes.readableBytes() - PREFIX_BYTES >= bytes.getInt(bytes.readerIndex() + 1)) {
            onMessage(context, id, stream, bytes.readSlice(bytes.skipBytes(1).readInt()));
        }
        stream.arrived().discardSomeReadBytes().writeBytes(data);
        if (end) {
            encoder.writeHeaders(
                    context, id, new DefaultHttp2Headers().set("grpc-status", "0"), 0, true, context.newPromise());
            forget(id);
        }
        return consumed;
    }

    @Override
    public void onRstStreamRead(ChannelHandlerContext context, int id, long code) {
        forget(id);
    }

    private void forget(int id) {
        Stream stream = streams.remove(id);
        if (stream != null) {
            stream.arrived().release();
            stream.held().forEach(ByteBuf::release);
        }
    }

    private void onMessage(ChannelHandlerContext context, int id, Stream stream, ByteBuf message) {
        int field = readVarint(message) >>> 3;
        ByteBuf value = message.readSlice(readVarint(message));
        if (field == ProcessingRequest.RESPONSE_BODY_FIELD_NUMBER) {
            send(context, id, echo(context, ProcessingResponse.RESPONSE_BODY_FIELD_NUMBER, value));
        } else if (field == ProcessingRequest.RESPONSE_HEADERS_FIELD_NUMBER) {
            send(context, id, prefixed(context, RESPONSE_HEADERS.length).writeBytes(RESPONSE_HEADERS));
        } else if (field == ProcessingRequest.REQUEST_BODY_FIELD_NUMBER) {
            // The end flag is the last field, and the benchmark's text has no byte of 1.
            boolean isLast = value.getByte(value.writerIndex() - 1) == 1;
            stream.held().add(echo(context, ProcessingResponse.REQUEST_BODY_FIELD_NUMBER, value));
            if (isLast) {
                send(context, id, prefixed(context, DESTINATION.length).writeBytes(DESTINATION));
                stream.held().forEach(reply -> send(context, id, reply));
                stream.held().clear();
            }
        }
    }

    /** An HttpBody has the same fields as the StreamedBodyResponse that lies three messages deep in the reply. */
    private static ByteBuf echo(ChannelHandlerContext context, int field, ByteBuf chunk) {
        int[] fields = {field, 1, 3, 3};
        int[] lengths = new int[fields.length];
        int length = chunk.readableBytes();
        for (int depth = fields.length - 1; depth >= 0; depth--) {
            lengths[depth] = length;
            length += 1 + CodedOutputStream.computeUInt32SizeNoTag(length);
        }
        ByteBuf reply = prefixed(context, length);
        for (int depth = 0; depth < fields.length; depth++) {
            reply.writeByte(fields[depth] << 3 | 2);
            int left = lengths[depth];
            for (; left >= 0x80; left >>>= 7) {
                reply.writeByte(left | 0x80);
            }
            reply.writeByte(left);
        }
        return reply.writeBytes(chunk);
    }

    private static int readVarint(ByteBuf bytes) {
        int value = 0;
        for (int shift = 0; ; shift += 7) {
            byte next = bytes.readByte();
            value |= (next & 0x7F) << shift;
            if (next >= 0) {
                return value;
            }
        }
    }

    private static ByteBuf prefixed(ChannelHandlerContext context, int length) {
        return context.alloc().buffer(PREFIX_BYTES + length).writeByte(0).writeInt(length);
    }

    /** The connection's handler flushes when the read is complete. */
    private void send(ChannelHandlerContext context, int id, ByteBuf message) {
        encoder.writeData(context, id, message, 0, false, context.newPromise());
    }
}
