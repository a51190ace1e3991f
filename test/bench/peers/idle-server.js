// The same gRPC library and messages as serve, with no token check and no store.
import { Server, ServerCredentials } from '@grpc/grpc-js'
import { service } from '../../../dist/lib/kv/drivers/remote/wire.js'

const answer = { found: true, value: Buffer.alloc(200), version: 1, created_at: { seconds: 1.7e9, nanos: 0 } }
const server = new Server({ 'grpc.enable_channelz': 0 })
server.addService(service, { Get: (_, respond) => respond(null, answer) })
server.bindAsync('127.0.0.1:0', ServerCredentials.createInsecure(), (_, port) =>
  console.log(`127.0.0.1:${port}`),
)
