import { loadSync, type MessageTypeDefinition } from '@grpc/proto-loader'
import { ReflectionService } from '@grpc/reflection'
import { protoPath as healthProto } from 'grpc-health-check'
import descriptors, {
  type IDescriptorProto,
  type IFileDescriptorProto,
} from 'protobufjs/ext/descriptor/index.js'
import { definitions } from '../kv/drivers/remote/wire.js'

const { FileDescriptorProto } = descriptors

type Message = MessageTypeDefinition<object, object>

/** Describes the KV and health services to clients such as grpcurl. */
export function reflection(): ReflectionService {
  const messages = {
    kv: definitions['mindd.kv.v1.KVItem'],
    health: loadSync(healthProto, { keepCase: true })['grpc.health.v1.HealthCheckRequest'],
  } as Record<string, Message>
  return new ReflectionService({ kv: withWholeFiles(messages.kv), health: withWholeFiles(messages.health) })
}

/** Each message carries the descriptors of all files of its package. */
function withWholeFiles(message: Message): Message {
  const files = message.fileDescriptorProtos.map(
    (bytes) => FileDescriptorProto.decode(bytes) as IFileDescriptorProto,
  )
  const imported = files.filter((file) => file.package === 'google.protobuf')
  for (const file of files.filter((file) => !imported.includes(file))) {
    file.dependency = imported.map(({ name }) => name!)
    file.messageType?.forEach(complete)
  }
  return {
    ...message,
    fileDescriptorProtos: files.map((file) => Buffer.from(FileDescriptorProto.encode(file).finish())),
  }
}

/** proto-loader leaves out what protoc adds to a descriptor, and strict clients refuse the result. */
function complete({ field: fields = [], nestedType: maps = [] }: IDescriptorProto): void {
  for (const field of fields) {
    field.jsonName = field.name!.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())
    if (Object.hasOwn(field, 'oneofIndex')) Object.assign(field, { proto3Optional: true })
    const map = maps.find(({ name }) => name === field.typeName)
    if (map) {
      map.name += 'Entry'
      field.typeName = map.name
    }
  }
}
