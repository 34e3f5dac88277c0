//! Who may connect, what they may do, and TLS.

#[rustfmt::skip]
macro_rules! security { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// Serve only clients on this machine while there is no password.
    InEffect protected_mode: bool = true, YesNo;
    /// Who may run `DEBUG`.
    InEffect enable_debug_command: Permission = Permission::No, OneOf, IMMUTABLE;
    /// Who may change protected settings.
    InEffect enable_protected_configs: Permission = Permission::No, OneOf, IMMUTABLE;
    /// Who may run `MODULE`.
    Ignored(NO_MODULES) enable_module_command: Permission = Permission::No, OneOf, IMMUTABLE;
    /// The default user's password.
    InEffect requirepass: Option<Secret> = None, Text, SECRET;
    /// A file of users and their rights.
    InEffect aclfile: Option<PathBuf> = None, Text, IMMUTABLE;
    /// The channels that a new user may use.
    InEffect acl_pubsub_default: ChannelAccess = ChannelAccess::None, OneOf;
    /// Entries kept in `ACL LOG`.
    InEffect acllog_max_len: usize = 128, Integer(0, LONG_MAX);
    /// The TLS port; 0 turns TLS off.
    InEffect tls_port: u16 = 0, Integer(0, 65_535);
    /// Reach the primary over TLS.
    InEffect tls_replication: bool = false, YesNo;
    /// The server's certificate.
    InEffect tls_cert_file: Option<PathBuf> = None, Text;
    /// The private key of the server's certificate.
    InEffect tls_key_file: Option<PathBuf> = None, Text;
    /// The passphrase of the server's key.
    Refused(PLAIN_KEYS) tls_key_file_pass: Option<Secret> = None, Text, SECRET;
    /// The certificate for outgoing connections, if it is not the server's.
    InEffect tls_client_cert_file: Option<PathBuf> = None, Text;
    /// The private key for outgoing connections.
    InEffect tls_client_key_file: Option<PathBuf> = None, Text;
    /// The passphrase of the key for outgoing connections.
    Refused(PLAIN_KEYS) tls_client_key_file_pass: Option<Secret> = None, Text, SECRET;
    /// A file of trusted authorities.
    InEffect tls_ca_cert_file: Option<PathBuf> = None, Text;
    /// A directory of trusted authorities.
    InEffect tls_ca_cert_dir: Option<PathBuf> = None, Text;
    /// Diffie-Hellman parameters.
    Ignored(CURVES_ONLY) tls_dh_params_file: Option<PathBuf> = None, Text;
    /// Whether clients must show a certificate.
    InEffect tls_auth_clients: ClientCertificates = ClientCertificates::Required, OneOf;
    /// The field of a client's certificate that names its user.
    InEffect tls_auth_clients_user: UserField = UserField::Off, OneOf;
    /// The TLS versions allowed.
    InEffect tls_protocols: Option<String> = None, Text;
    /// The ciphers allowed up to TLS 1.2.
    InEffect tls_ciphers: Option<String> = None, Text;
    /// The cipher suites allowed in TLS 1.3.
    InEffect tls_ciphersuites: Option<String> = None, Text;
    /// Choose a cipher by the server's order, not the client's.
    InEffect tls_prefer_server_ciphers: bool = false, YesNo;
    /// Let clients resume TLS sessions.
    InEffect tls_session_caching: bool = true, YesNo;
    /// TLS sessions kept for resuming; 0 keeps the most, which is 2^20.
    InEffect tls_session_cache_size: usize = 20 << 10, Integer(0, INT_MAX);
    /// Seconds for which a TLS session can be resumed.
    Ignored(SESSIONS_BY_COUNT) tls_session_cache_timeout: u64 = 300, Integer(0, INT_MAX);
}}}
