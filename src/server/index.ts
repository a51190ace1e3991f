// `repobase/server`. It is apart from the main entry, so that only a server pays for loading gRPC.

export { type Config, parseConfig } from '../kv/config.js'
export { type RunningServer, serve, type ServeOptions } from './serve.js'
export { type Capability, issueToken, loadSecret } from './tokens.js'
