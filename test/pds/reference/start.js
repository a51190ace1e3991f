// Starts the reference PLC directory and PDS on loopback, in the folder given, and prints their URLs.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { envToCfg, envToSecrets, PDS } from '@atproto/pds'
import { Database, PlcServer } from '@did-plc/server'

// Both would listen on every interface.
const { listen } = Object.getPrototypeOf(createServer())
Object.getPrototypeOf(createServer()).listen = function (port) {
  return listen.call(this, port, '127.0.0.1')
}

const [folder, plcPort, port, sharedPlc] = process.argv.slice(2)
const plc = sharedPlc ?? `http://127.0.0.1:${plcPort}`
if (!sharedPlc) await PlcServer.create({ db: Database.mock(), port: +plcPort }).start()

const settings = {
  port: +port,
  hostname: 'localhost',
  devMode: true,
  didPlcUrl: plc,
  dataDirectory: folder,
  blobstoreDiskLocation: `${folder}/blobs`,
  serviceHandleDomains: ['.test'],
  inviteRequired: false,
  crawlers: [],
  adminPassword: 'admin',
  jwtSecret: 'not a secret',
  plcRotationKeyK256PrivateKeyHex: '3c'.repeat(32),
}
await (await PDS.create(envToCfg(settings), envToSecrets(settings))).start()
console.log(JSON.stringify({ plc, pds: `http://localhost:${port}` }))
await once(process.stdin.resume(), 'end')
process.exit()
