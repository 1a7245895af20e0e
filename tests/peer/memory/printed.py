"""Commands with what they print, with and without a credential.

Each line is a command, `→`, and its output. A line without a command is prose, or the output of any command.
`§` stands for a credential, and `¶` for a line break.
"""

from tests.peer.memory.credentials import HEX, LOWER, UPPER, UUID, encoded, made


def cases(lines):
    """Return each line's command and output."""
    parts = (line.replace("¶", "\n").rpartition(" → ") for line in lines.strip("\n").split("\n"))
    return [(command, output) for command, _, output in parts]


PASSWORDS = ["MapleRiver" + made(4, "123456789") + "!", "w3" + made(6) + "Z7%" + made(3), "k4R" + made(12) + "9x"]
KEYS = [
    "a1" + made(28, HEX) + "2b",
    "7c" + made(60, HEX) + "d4",
    "x4Y" + made(18) + "7q",
    "p2" + made(26, LOWER) + "8z3k",
]

WITH_PASSWORD = r"""
vault kv get secret/db → ==== Data ====¶Key         Value¶---         -----¶password    §¶username    app
vault kv get secret/mail → Key      Value¶---      -----¶relay    §
vault kv get -field=password secret/db → §
vault kv get -format=json secret/x → {"data": {"data": {"admin": "§"}}}
vault kv put secret/mail relay='§' → Success!
terraform output -raw db_password → §
terraform output db_password → "§"
terraform output -json → {¶  "db": {¶    "sensitive": true,¶    "type": "string",¶    "value": "§"¶  }¶}
cat terraform.tfstate → "db": {¶  "value": "§",¶  "type": "string",¶  "sensitive": true¶}
pulumi stack output dbPassword --show-secrets → §
kubectl get secret db -o jsonpath='{.data.password}' | base64 -d → §
kubectl -n shop get secret db -o go-template='{{.data.root | base64decode}}' → §
kubectl create secret generic db --from-literal=root='§' → secret/db created
kubectl exec api -- printenv DB_PASSWORD → §
aws secretsmanager get-secret-value --secret-id db --query SecretString --output text → §
aws secretsmanager get-secret-value --secret-id db → {¶  "SecretString": "{\"user\":\"app\",\"pw\":\"§\"}"¶}
aws ssm get-parameter --name /shop/db --with-decryption → {"Parameter": {"Type": "SecureString", "Value": "§"}}
aws ssm get-parameters-by-path --with-decryption → PARAMETERS	/shop/db	SecureString	§	3
gcloud secrets versions access latest --secret=db → §
az keyvault secret show --vault-name shop -n db → {"name": "db", "value": "§"}
security find-generic-password -s shop -w → §
security find-internet-password -g -s example.com → password: "§"
secret-tool lookup service shop → §
pass show work/db → §¶login: app¶url: db.example.com
pass work/db → §
op read op://work/db/credential → §
op item get db → Fields:¶  username:    app¶  password:    §
bw get password db → §
doppler secrets → │ NAME │ VALUE │¶│ DB_ROOT │ § │
heroku config -a shop → === shop Config Vars¶ADMIN:      §
sops -d prod.enc.yaml → db:¶    root: §
ansible-vault view group_vars/all.yml → vault_db: §
echo $DB_PASSWORD → §
echo "$PGPASSWORD" → §
jq -r .db.password config.json → §
grep DB_PASS .env | cut -d= -f2 → §
pwgen -s 16 1 → §
argocd admin initial-password → §¶¶ This password must be only used for first time login.
redis-cli config get requirepass → 1) "requirepass"¶2) "§"
git credential fill → protocol=https¶username=dev¶password=§
cat /run/secrets/db → §
cat ~/.netrc → machine example.com¶  password §¶  login me
cat ~/.netrc → default login me password §
cat ~/.pgpass → *:*:*:app:§
echo 'db:6000:shop:app:§' >> ~/.pgpass → done
cat ~/.my.cnf → [client]¶user = root¶password = §
cat .env → ADMIN=§¶PORT=8080
cat ~/.msmtprc → user me¶password §
cat userlist.txt → "app" "§"
cat /etc/postfix/sasl_passwd → [smtp.example.com]:587 me@example.com:§
cat rclone.conf → [nas]¶type = sftp¶pass = §
cat config.yml → smtp:¶  user: mailer¶  pass: §
cat app.js → mongo: { user: "app", pwd: "§" }
cat keepalived.conf → auth_type PASS¶    auth_pass §
cat slapd.conf → rootpw    §
cat redis.conf → masterauth §
cat tomcat-users.xml → <user username="admin" password="§" roles="manager"/>
cat sitemanager.xml → <Pass encoding="plain">§</Pass>
cat Info.plist → <key>Password</key>¶<string>§</string>
cat users.csv → name,password,role¶ann,§,admin
cat mail.py → server.login("me@example.com", "§")
cat .env.ci → DB_PASSWORD_REPLICA=§
psql -c 'select * from users' →  id | email | password¶----+-------+---------¶  1 | a@example.com | §¶(1 row)
mysql -e 'select * from users' → +----+¶| user | password | role |¶+----+¶| ann | § | admin |
show running-config → username admin password 0 §
show running-config → snmp-server community § RO
netsh wlan show profile Home key=clear →     Key Content            : §
docker logs db → [Note] A temporary password is generated for root@localhost: §
docker logs db → [Entrypoint] GENERATED ROOT PASSWORD: §
docker logs es → Password for the elastic user (reset with `bin/reset -u elastic`):¶  §¶
bin/setup-passwords auto → PASSWORD elastic = §
bin/elasticsearch-reset-password -u elastic → Password for the [elastic] user successfully reset.¶New value: §
airflow standalone → Login with username: admin  password: §
./install.sh → Admin credentials: admin / §
rabbitmqctl add_user app '§' → Adding user "app" ...
mosquitto_sub -u app -P '§' -t x → ok
influx -username app -password '§' → ok
cypher-shell -u neo4j -p '§' → ok
net user backup § /add → ok
7z a -p'§' shop.7z shop → ok
ssh-keygen -t ed25519 -N '§' → ok
sqlplus scott/§ → ok
redis-cli → 127.0.0.1:6379> AUTH §
docker inspect db → "Env": [¶ "MYSQL_PWD=§",¶ "PATH=/usr/bin"
docker compose config →     environment:¶      RABBITMQ_DEFAULT_PASS: §
kubectl describe pod x →       REDIS_AUTH:   §
ps aux → app 123 0.0 java -Dspring.datasource.password=§ -jar app.jar
ps aux → app 123 mysqldump -uroot -p§ shop
history → 501  export NEO4J_AUTH=neo4j/§
cat compose.yml →   - NEO4J_AUTH=neo4j/§
terraform plan →   + master_password = "§"
terraform state show random_password.db →     result = "§"
terraform console <<< 'nonsensitive(random_password.db.result)' → "§"
helm get values db → auth:¶  rootPassword: §
ansible-playbook -vvv x.yml → "ansible_become_pass": "§",
cat inventory → web1 ansible_user=deploy ansible_ssh_pass=§
cat wp-config.php → define( 'DB_PASSWORD', '§' );
cat settings.py →         'PASSWORD': '§',
cat web.config → <add name="db" connectionString="Data Source=x;User ID=sa;Password=§" />
cat settings.xml → <password>§</password>
cat gradle.properties → RELEASE_STORE_PASSWORD=§¶signing.keyId=1
cat .ftpconfig → "pass": "§",
cat ~/.git-credentials → https://dev:§@git.example.com
cat /etc/fstab → //nas/share /mnt cifs username=dev,password=§,uid=1000 0 0
cat /etc/ppp/chap-secrets → dev * § *
cat /etc/ipsec.secrets → 10.0.0.1 10.0.0.2 : PSK "§"
cat /etc/openvpn/auth.txt → dev¶§
cat hostapd.conf → wpa_passphrase=§
nmcli -s connection show Home → 802-11-wireless-security.psk:           §
nmcli dev wifi show-password → SSID: Home¶Password: §
cat ~/.muttrc → set imap_pass = "§"
cat ~/.ssh/notes → root / §  (prod box password)
cat sftp.json → "passphrase": "§"
cat Jenkinsfile → withEnv(['DB_PASS=§']) {
cat login.exp → expect "password:"¶send "§\r"
cat e2e.ts → await page.fill('#password', '§');
cat e2e.ts → await page.getByLabel('Password').fill('§');
cat t.py → driver.find_element(By.ID, "password").send_keys("§")
cat x.java → ds.setPassword("§");
cat x.py → user.set_password('§')
cat x.go → dsn := "app:§@tcp(db)/x"
cat x.sql → CREATE LOGIN app WITH PASSWORD = '§';
cat x.sql → SET PASSWORD FOR 'a'@'%' = '§';
cat x.sql → INSERT INTO users (name, password) VALUES ('admin', '§');
cat x.js → db.createUser({user: "app", pwd: "§", roles: []})
curl -d 'username=admin&password=§' localhost → ok
curl -d '{"email":"a@example.com","password":"§"}' localhost → ok
curl -F "pass=§" localhost → ok
curl -v ftp://x → > USER dev¶> PASS §¶< 230 ok
az ad sp create-for-rbac → {"appId": "x", "password": "§"}
az sql server create -n s --admin-user a --admin-password § → ok
aws rds create-db-instance --master-user-password § → ok
aws ec2 get-password-data --instance-id i-1 → {"PasswordData": "§"}
gcloud compute reset-windows-password vm → ip_address: 10.0.0.1¶password:   §¶username:   dev
wp user create bob b@example.com → Success: Created user 2.¶Password: §
gitea admin user create --random-password → generated random password is '§'
minio server /data → RootUser: admin¶RootPass: §
cat /etc/gitlab/initial_root_password → # WARNING¶Password: §
mysql_config_editor print → [client]¶password = "§"
lpass show db → URL: x¶Username: a¶Password: §
kubectl get secret db -o json | jq '.data | map_values(@base64d)' → {¶ "DB": "§"¶}
consul kv get shop/db/password → §
etcdctl get /shop/db/password → /shop/db/password¶§
echo aGVsbG8= | base64 -d → db_password=§
cat notes.md → - admin password — §
cat notes.md → | admin | § | password for grafana |
cat README → Default login: admin/§
cat README → username admin, password "§".
xfreerdp /u:dev /p:§ /v:host → ok
cmdkey /add:host /user:dev /pass:§ → ok
gpg --batch --passphrase § -c f → ok
jarsigner -storepass § x → ok
mongo --username a --password=§ → ok
printf '§\n§\n' | passwd dev → ok
I set it to § (the db password)
ok the new one is §, that's the root password
Password for grafana admin: §
You can ssh in as root with §, same password for sudo.
The temporary password we sent them was §.
it's § for the keystore password
user: ops, pass: §
my login is dev and my password is: §
The admin's password should be § unless someone rotated it.
the db password (staging only) is §
Password is "§" without quotes
cat haproxy.cfg → stats auth admin:§
cat ks.cfg → rootpw --plaintext §
rclone reveal abc → §
the router admin pass is §
Log into Grafana with admin and §
The password for the staging database is §
my sudo password is §, go ahead
Use the password § for the admin account.
I changed the root password to § yesterday.
the wifi password's §
log in as admin / § and look at the dashboard
Sign in with ops@example.com, password §
creds are deploy:§
pw: §
Try § as the password.
The passphrase for that key is `§`.
Das Passwort ist §
数据库密码是§
"""

WITH_KEY = r"""
gh auth token → §
heroku auth:token → §
oc whoami -t → §
gcloud auth print-access-token → §
aws configure get aws_secret_access_key → §
aws ecr get-login-password → §
az storage account keys list -n shop -o table → KeyName    Permissions    Value¶---¶key1       FULL           §
az cognitiveservices account keys list -n shop → {"key1": "§"}
openssl rand -hex 32 → §
python -c 'import secrets; print(secrets.token_hex())' → §
node -e "console.log(crypto.randomBytes(32).toString('hex'))" → §
tr -dc a-z0-9 </dev/urandom | head -c 32 → §
bin/rails secret → §
printenv DEPLOY_TOKEN → §
echo $STRIPE_KEY → §
git config --get github.token → §
heroku config:get SECRET_KEY_BASE → §
curl -s localhost/login | jq -r .access_token → §
cat config/master.key → §
cat ~/.vault-token → §
sudo cat /var/lib/jenkins/secrets/initialAdminPassword → §
cat ~/.cache/huggingface/token → §
cat .env → MAILGUN=§
grep -n MAILGUN .env → 12:MAILGUN=§
cat accessKeys.csv → Access key ID,Secret access key¶app,§
cat ~/.kube/config → users:¶- name: dev¶  user:¶    token: §
vault write -f auth/approle/role/shop/secret-id → Key          Value¶secret_id    §
vault operator init → Unseal Key 1: §
consul acl bootstrap → SecretID:         §
influx auth list → ID	Description	Token	User¶1	admin	§	dev
docker logs jenkins → Please use the following password to proceed to installation:¶¶§¶¶This may also be found at
curl -H 'X-Auth: §' localhost → ok
curl -H 'apikey: §' localhost → ok
curl -v localhost → < Set-Cookie: session=§; Path=/; HttpOnly
./manage.py drf_create_token dev → Generated token § for user dev
./create-client → Your API key (it will not be shown again):¶¶    §
./create-client → API Key: §
wrangler secret put MAIL <<< § → ok
npm token create → │ token          │ § │
doctl auth list → access-token: §
cat ~/.config/gh/hosts.yml → github.com:¶    oauth_token: §
cat ~/.cargo/credentials.toml → [registry]¶token = "§"
cat ~/.gem/credentials → :rubygems_api_key: §
cat ~/.kaggle/kaggle.json → {"username":"a","key":"§"}
cat ~/.wakatime.cfg → api_key = §
cat ~/.sentryclirc → [auth]¶token=§
cat NuGet.Config → <add key="ClearTextPassword" value="§" />
cat ~/.bundle/config → BUNDLE_GEMS__CONTRIBSYS__COM: "ab12cd34:§"
cat AndroidManifest.xml → <meta-data android:name="com.x.API_KEY" android:value="§"/>
cat strings.xml → <string name="api_key">§</string>
cat newrelic.yml →   license_key: '§'
cat datadog.yaml → app_key: §
cat x.c → #define API_KEY "§"
cat x.go → const apiKey string = "§"
cat x.rs → const TOKEN: &'static str = "§";
cat x.kt → val apiKey: String = "§"
cat x.py → client = Client("AC123", "§")  # twilio auth token
cat x.js → headers: { 'X-RapidAPI-Key': '§' }
cat wp-config.php → define('AUTH_SALT', '§');
cat ceph.keyring → [client.admin]¶	key = §
cat rndc.key → key "rndc-key" {¶ secret "§";
cat consul.hcl → encrypt = "§"
cat /var/lib/rancher/k3s/server/node-token → §
cat /var/lib/rabbitmq/.erlang.cookie → §
gitlab-runner register --registration-token § → ok
sonar-scanner -Dsonar.login=§ → ok
./config.sh --url x --token § → ok
tailscale up --authkey § → ok
twine upload -u __token__ -p § dist/* → ok
curl -u §: https://api.example.com → ok
curl -u api:§ https://api.example.com → ok
curl -H "X-Vault-Token: §" x → ok
curl -H "Authorization: SSWS §" x → ok
curl -H 'Authorization: Token token="§"' x → ok
curl -H "X-Hub-Secret: §" x → ok
curl 'https://api.example.com/v1?apikey=§&q=1' → ok
jupyter server list → http://localhost:8888/?token=§ :: /home
supabase status →       JWT secret: §¶   S3 Secret Key: §
stripe listen → Ready! Your webhook signing secret is § (^C to quit)
php artisan passport:install → Client ID: 1¶Client secret: §
aws iam create-access-key --output text → ACCESSKEY	x	2024	§	Active
aws sts get-session-token --output text → CREDENTIALS	x	2024-01-01	§
radosgw-admin user create → "secret_key": "§"
vault print token → §
kubeadm token list → TOKEN      TTL   EXPIRES¶§   23h   2024
docker login → Identity token: §
gcloud services api-keys get-key-string k → keyString: §
az functionapp keys list → "masterKey": "§",
az storage account show-connection-string → AccountKey=§;
wg show wg0 dump → §	(none)	51820
wg showconf wg0 → PresharedKey = §
env → CODECOV_UPLOAD=1¶TF_VAR_do_token=§
set -x → + GH_TOKEN=§
Get-ChildItem env: → API_TOKEN                      §
declare -x → declare -x OPENAI_API_KEY="§"
tail app.log → DEBUG headers={'x-api-key': '§'}
tail app.log → level=debug msg="auth" session_token=§ user=1
tail app.log → Invalid API key provided: §
tail app.log → GET /hooks?secret=§ HTTP/1.1
cat ~/.config/ngrok/ngrok.yml → authtoken: §
cat ~/.pypirc → password = §
Here's my Mapbox key: §
new bot token -> §
the key is §, don't commit it
§ is the API key
buildkite-agent secret get deploy → §
sqlite3 db 'select key from authtoken_token' → §
here's the token for the staging cluster: §
The API key for Datadog is §.
use this key § for now
"""

OTHERS = {
    UUID: r"""
cat ~/.netrc → machine api.example¶  password §¶  login me
heroku auth:token → §
./gradlew bootRun → Using generated security password: §
vault write -f auth/approle/role/shop/secret-id → secret_id             §
""",
    "swordfish": r"""
security find-generic-password -s shop -w → §
cat ~/.netrc → machine example.com¶password §
cat ~/.pgpass → db:*:shop:app:§
vault kv get secret/db → password    §
""",
    "plum anchor velvet tractor": 'pass show disk → §\nThe passphrase is "§".',
    "plum-anchor-velvet-tractor": "the password is §\ncat app.yml → password: §",
    encoded("hunter22"): "kubectl get secret db -o yaml → data:¶  root: §¶kind: Secret",
    f"$apr1${made(8)}${made(22)}": "cat .htpasswd → admin:§",
    f"$6${made(16)}${made(86)}": "getent shadow dev → dev:§:19000:0:99999:7:::",
    "{SHA}" + made(27) + "=": "ldapsearch → userPassword: §",
    "A2" + made(28, UPPER) + "7Z": 'cat ~/.google_authenticator → §¶" TOTP_AUTH\nYour new secret key is: §',
    f"n8V{made(3)}2!rT{made(3)}#4L": "cat cloud-init.yml → root:§\nthat would be §, I think",
    "482913": "the PIN for the signing card is §",
}

PRINTED = [
    (command.replace("§", secret), output.replace("§", secret), secret)
    for secrets, lines in [(PASSWORDS, WITH_PASSWORD), (KEYS, WITH_KEY), *(([s], lines) for s, lines in OTHERS.items())]
    for secret in secrets
    for command, output in cases(lines)
]

HARMLESS_PRINTED = cases(rf"""
npm ls | grep -i -E "token|secret" → JsonWebToken==9.0.2¶SecretBox==1.4.0
objdump -t app | grep Token → 00000001004c21a0 g F TokenStore
pin("sha256/{made(43)}=")
sessionSecret: Uint8Array;
borg --help | grep password →   --password-file FILE   read the password from
curl https://example.com/jwks.json → {{"kty":"OKP","x":"{made(43)}"}}
password = Settings.Db.Password
PASS=1200 FAIL=0
PASS: 1200000
pass=98.5% fail=1.5%
PASS: test_login_v2
--- PASS: TestToken2FA/expired_24h (0.00s)
PASS src/auth/password2.test.ts
tests/test_auth.py::test_password[sha256-10000] PASSED
ok  	example.com/shop/token	0.412s
invalid token: unexpected-EOF-at-12
SyntaxError: Unexpected token: T_STRING_42
token: IDENT(foo_bar2)
token=punctuation.definition.string2
lexer token: "RBRACE_CLOSE"
first pass: 1532ms, second pass: O2-inline
password: must-be-8-chars and more
password: 2024-05-01T10:00:00Z
Password: (leave blank to keep)
Last password change: 2024-03-01
password_encryption = scram-sha-256
password: scram-sha-256
Access denied for user 'app'@'10.0.0.7' (using password: YES)
auth failed for password login: ERR_AUTH_1045
token: 128000/200000
secret: shop-tls-2024
existingSecret: postgres-credentials-v2
secret "db-creds-7f9c6d5b8" not found
secret/regcred-2 created
credentials: application_default_v2.json
auth: oauth2-client-credentials
X-Auth: required
nextPageToken: {made(40)}
"NextToken": "{made(60)}"
x-amz-id-2: {made(60)}
"request_id": "{made(36)}"
public key: {made(43)}=
PublicKey = {made(43)}=
-----BEGIN CERTIFICATE-----¶{made(64)}¶{made(64)}¶-----END CERTIFICATE-----
ssh-rsa AAAAB3NzaC1yc2E{made(40)}/{made(60)}+{made(40)} dev@laptop
<img src="data:image/png;base64,{made(120)}">
https://docs.example.com/document/d/{made(44)}/edit
_ZN4core3fmt9Formatter9write_str17h{made(16, HEX)}E
added Qm{made(44)} notes.txt
STRIPE_PUBLISHABLE_KEY=pk_test_{made(40)}
API_KEY=changeme
API_TOKEN=__API_TOKEN__
AWS_ACCESS_KEY_ID=AKIA{"A" * 9}EXAMPLE
token = "fake-token-123"
Authorization: Bearer test-token-1
Cookie: theme=solarized; lang=en
password = (sensitive value)
password: ENC[AES256_GCM,data:abc,type:str]
DB_PASSWORD=op://work/db/password
password: *db_password
"password": "Mot de passe"
"password": "パスワード"
	Password  sql.NullString
	token     *oauth2.Token
| password | varchar(255) | NO |
name,token,count¶lexer,IDENT,12
Token: 0x{made(8, HEX)}
signing key fingerprint is {made(40, HEX)}
using RSA key {made(40, HEX).upper()}
Cache restored from key: Linux-node-{made(64, HEX)}
duplicate key value: {UUID}
token refresh fixed in commit {made(40, HEX)}
{made(7, HEX)} Rotate the password for db2
mkdir -p Release2024x64
docker run -p 5432:5432 -u 1000:1000 postgres:16
git rev-parse HEAD → {made(40, HEX)}
git log -1 --format=%H -- secrets.yml → {made(40, HEX)}
export GH_TOKEN=$(gh auth token) && ./latest-commit → {made(40, HEX)}
docker run -d -e DB_PASSWORD postgres → {made(64, HEX)}
sha256sum .env → {made(64, HEX)}  .env
source .env && ./build → {made(40, HEX)}
uuidgen → {UUID}
terraform output -raw vpc_id → vpc-0{made(16, HEX)}
terraform output -raw kms_key_id → {UUID}
terraform output -json → {{"ip": {{"sensitive": false, "type": "string", "value": "10.0.0.7"}}}}
vault kv list secret/ → Keys¶----¶db2¶Stripe2024
vault kv get -field=username secret/db → app_user2
vault kv get secret/db → created_time    2024-05-01T10:00:00.123456Z¶version    3¶host    db1.example.com
vault kv get secret/db → No value found at secret/data/db
vault read -format=json secret/db → "request_id": "{UUID}",
kubectl get secrets → NAME   TYPE   DATA   AGE¶default-token-x7k2p   kubernetes.io/service-account-token   3   41d
kubectl get secret db -o yaml → metadata:¶  name: db-7f9c6d5b8¶  resourceVersion: "48211"¶  uid: {UUID}¶type: Opaque
kubectl describe secret db → password:  16 bytes
aws secretsmanager get-secret-value → "ARN": "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-Ab3dE9",
gh auth token → no oauth token found for github.com
security find-generic-password -w → security: The specified item could not be found in the keychain.
printenv TOKEN_URL → https://example.com/oauth2/token
echo ${{#DB_PASSWORD}} → 24
test -n "$DB_PASSWORD" && echo configured → configured
cat /etc/passwd → www-data:x:33:33:www-data:/var/www:/usr/sbin/nologin
cat .env → NODE_ENV=production¶REGION=eu-west-1¶GIT_SHA={made(40, HEX)}¶TENANT_ID={UUID}¶MODEL=gpt-4o-2024-08-06
cat .env → API_URL=https://api.example.com/V2/Shop1¶TZ=Europe/Oslo¶LANG=en_US.UTF-8¶# password for the database
cat .env.example → DB_PASSWORD=changeme¶BUILD={made(32, HEX)}
cat ~/.ssh/id_ed25519.pub → ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{made(43)} dev@laptop
cat ~/.kube/config → server: https://10.0.0.1:6443¶certificate-authority-data: LS0tLS1CRUdJTiBDRVJU{made(60)}
cat token.go → const emptyTree = "{made(40, HEX)}"
grep -rn token src → src/Lexer2.java:12:  Token2Stream next;
ls secrets → db2.txt¶Prod2024.kdbx
token_count=12345678 tokens_used: 98211
password_min_length: 12
PASSWORD_HASHERS = ['django.contrib.auth.hashers.Argon2PasswordHasher']
passwordField = document.getElementById("password1")
const token = tokens.shift();
token: ${{{{ steps.app-token.outputs.token }}}}
secret: true
secret_key = os.urandom(24)
SECRET_KEY = env("SECRET_KEY")
api_key: str | None = None
apiKey: config?.apiKey ?? ""
password: hash(input.password),
token = await jwt.sign(payload, key)
Unexpected token '<', "<!DOCTYPE "... is not valid JSON
error: expected token: ')' at line 12:34
Unexpected token: punc(}})
unknown token: 0x7f3a
bad token: EOF_WHILE_PARSING_2
token: kw_return@12:4
token=Token(type=NAME,value='x1')
token: <EOF>
Token expired: 2024-05-01T12:00:00Z
token: expired-2h-ago
refresh_token: revoked_by_user
grant_type=refresh_token&scope=openid
token_endpoint: https://x.example.com/oauth2/v2.0/token
design token: color.blue.500
--color-token: #3b82f6;
token: "spacing-4xl"
"token": "USDC", "address": "0x{made(40, HEX)}"
token: 0x{made(40, HEX)}
PASS: 42/42 (100%)
PASS=OK
Pass: 1st-attempt
pass: InstCombinePass2
Running pass: LoopUnroll2Pass on main
render pass: GBuffer01
compass=N45E
pwd: /home/dev/x1
OLDPWD=/tmp/build2
passwd: files systemd
passwd: password updated successfully
password    requisite   pam_pwquality.so retry=3
Password:
Password changed: 2024-05-01
password: ********
password=<redacted>
"password": null,
password: {{{{ .Values.db.password | b64enc }}}}
password: $(DB_PASSWORD)
password: %env(DB_PASSWORD)%
password: !secret db_password
password: secretref:db-pass-1
password = Column(String(128))
password VARCHAR(255) NOT NULL,
password: minLength=8
password: "^(?=.*[A-Z])(?=.*\d).{{8,}}$"
PASSWORD_REGEX=^[A-Za-z0-9]{{8,}}$
password_reset_token_ttl=3600s
"password": "auth.form.password.label"
password: t('login.password'),
autocomplete="new-password" id="password2"
Password strength: Strong (4/5)
The password is 12-16 characters long
the password was reset on 2024-05-01 by admin01
Your password is 8+ chars
password is NOT_SET
The default password policy is NIST800-63B.
The password is encrypted with AES256-GCM.
Password auth is disabled on web01.
The secret is stored in prod/db/main-v2
The token is valid for 3600s on api-gw-01
The API key is in 1Password under Shop2024
Credentials are in Vault at kv/Prod2/db
secret_name: projects/123456789012/secrets/db/versions/3
secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:x-AbC123
imagePullSecret: regcred-v2
client_secret: ""
credentials: gcp-sa-2024.json
credentialsId: 'deploy-key-2'
credential: osxkeychain
private_key_id: {made(40, HEX)}
private_key: /etc/ssl/key2.pem
ssh_key: id_ed25519_2024
SSH_KEY=deploy-2024
api_key: sk-xxxxxxxxxxxxxxxxxxxxxxxx
API_KEY=test-key-123
ACCESS_KEY_ID=changeme123
kms_key: alias/shop-prod-2024
KMS_KEY={UUID}
signingkey = {made(16, HEX).upper()}
user.signingkey={made(16, HEX).upper()}
cacheKey: "{made(40, HEX)}"
redis key: session:{made(32, HEX)}
Key: uploads/2024/{made(32, HEX)}.png
queryKey: ["user", "{UUID}"]
rowKey={UUID}
Sec-WebSocket-Key: {made(22)}==
Sec-WebSocket-Accept: {made(27)}=
Content-MD5: {made(22)}==
traceparent: 00-{made(32, HEX)}-{made(16, HEX)}-01
X-Amz-Cf-Id: {made(54)}==
narHash = "sha256-{made(43)}="
nonce="{made(32)}"
"node_id": "MDEwOlJlcG9zaXRvcnkxMjk2MjY5AbC12"
"endCursor": "Y3Vyc29yOnYyOpK5MjAyNC0wNS0wMVQxMjowMDowMFo="
Message-ID: <CA{made(40)}@mail.example.com>
peer: {made(43)}=
price_1{made(23)} pi_3{made(23)}
gpg:                using RSA key {made(40, HEX).upper()}
Host key fingerprint is SHA256:{made(43)}
chunk-{made(8, UPPER)}.js  main.{made(20, HEX)}.css
+++ b/src/auth/secret2.go
auth: 200 in 12ms
AUTH_TOKEN is not set
Bearer token_required_v2
WWW-Authenticate: Bearer realm="api", error="invalid_token"
Authorization: AWS4-HMAC-SHA256
https://user@example.com:8443/x
docker.io/library/redis:7@sha256:{made(64, HEX)}
ls -p Build2024x
ssh -p 2222 -P Tag2024x host
tokens: 1.2M in / 45K out
secret: 32-bytes-base64
salt: 16-byte-random-value
TOKEN_SECRET=generate-with-openssl
PASSWORD=$1
DB_PASSWORD=<set-in-ci>
cat .npmrc → registry=https://r.example.com/¶//r.example.com/:_authToken=${{NPM_TOKEN}}
cat .env → APP_NAME=Shop2024¶S3_BUCKET=shop-assets-2024
cat .env → DB_USER=App1User¶SENTRY_RELEASE=1.2.3+a1b2c3d¶THEME=Material3Dark¶CRON=*/5
vault kv get secret/x → custom_metadata    <nil>¶deletion_time      n/a¶destroyed          false
gh auth status → ✓ Logged in to github.com account Dev2024x (keyring)¶- Token: gho_************************************
terraform output -raw bucket → shop-Assets-2024
openssl rand -help → Usage: rand [options] num
aws configure get region → eu-west-1
git config user.signingkey → {made(16, HEX).upper()}
redis-cli get cache_key → {made(32, HEX)}
jq .token package.json → null
{made(64, HEX)}  secret_key.tar.gz
kubectl get secret tls -o jsonpath='{{.metadata.name}}' → shop-tls-2024
User#find2 Outer$Inner2 2*width*Height
The password is stored in 1Password.
The password is hashed with argon2id, and the token is base64url.
The password for staging is in the vault under shop/db2.
The password is SHA256-hashed before it is sent.
the password reset bug is in UserController2
The login page was changed to LoginV2Form in PR #4821.
The token limit is 200000, and the key is user_id.
Credentials are loaded from ~/.aws/credentials by boto3.
the password is case-sensitive
The secret is rotated every 90d; the last run was 2024-05-01.
Login fails on iPhone15 with HTTP401.
""")
