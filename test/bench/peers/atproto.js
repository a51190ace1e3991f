// Verifying and signing with the reference library.
import { readFileSync, writeFileSync } from 'node:fs'
import { Secp256k1Keypair } from '@atproto/crypto'
import { getFullRepo, MemoryBlockstore, Repo, verifyRepoCar } from '@atproto/repo'

const [job, path, ...args] = process.argv.slice(2)

if (job === 'verify') {
  console.log((await verifyRepoCar(readFileSync(path), undefined, args[0])).creates.length)
} else {
  const [did, key, target] = args
  const lines = readFileSync(path, 'utf8').trimEnd().split('\n')
  const writes = lines.map((line) => ({ action: 'create', ...JSON.parse(line) }))
  const storage = new MemoryBlockstore()
  const repo = await Repo.create(storage, did, await Secp256k1Keypair.import(key), writes)
  const pieces = []
  for await (const piece of getFullRepo(storage, repo.cid)) pieces.push(piece)
  writeFileSync(target, Buffer.concat(pieces), { flush: true })
}
